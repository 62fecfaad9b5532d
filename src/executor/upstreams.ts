import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import type { StartUpstream, UpstreamProcess } from "../kernel/host/executor.js";
import { isWithin } from "./is-within.js";
import type { Sandbox } from "./sandbox/sandbox.js";
import type { PipedProcess } from "./start.js";
import { startProcess } from "./supervise.js";

/** Time for a server to exit by itself once its input has ended, before it gets signals. */
const EXIT_WAIT_MS = 1000;
/** How long output is awaited after the exit, when something that was left behind holds the pipes. */
const DRAIN_MS = 200;
const OUTPUT_TAIL_CHARS = 16_384;
const CHOICE_POLL_MS = 1000;

const PROXIES = /^(?:https?|all|no)_proxy$|^NODE_USE_(?:ENV_PROXY|SYSTEM_CA)$/i;
const CERTIFICATES = /^(?:NODE_EXTRA_CA_CERTS|SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE)$/;

/** A tool may print its environment and only vault values are redacted, so a proxy with a password is left out. */
const ownVariables = (names: RegExp): Record<string, string> =>
  Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) =>
      names.test(name) && value && !/:[^/]*@/.test(value) ? [[name, value]] : [],
    ),
  );

/** Starts MCP servers, each in the folder that its row names, or else in its own under `home`. */
export function createStartUpstream(home: string, sandbox: Sandbox): StartUpstream {
  return async ({ argv, env: given, cwd, ownFolder, sandbox: row }): Promise<UpstreamProcess> => {
    // Without these, npx and uvx cannot fetch a server from behind a proxy.
    const certificates = ownVariables(CERTIFICATES);
    const env = { ...ownVariables(PROXIES), ...certificates, ...given };
    const own = join(home, ownFolder);
    mkdirSync(own, { recursive: true, mode: 0o700 });
    const folder = resolve(own, cwd ?? ".");
    const confinement = await sandbox.forProgram({
      ownFolder: own,
      cwd: isWithin(own, folder) ? undefined : folder,
      row,
      command: argv,
      readable: Object.values(certificates),
    });
    const started = await startProcess({ command: { argv }, env, sandbox: confinement }, folder, "pipe");
    const child = started.child as PipedProcess;
    let errorOutput = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      errorOutput = (errorOutput + text).slice(-OUTPUT_TAIL_CHARS);
    });
    // A broken pipe is followed by the exit, which says more.
    for (const stream of [child.stdin, child.stderr]) stream.on("error", () => {});
    const exited = new Promise<string>((done) => {
      child.once("exit", (code, signal) => {
        const finish = (): void => done(signal ? `was ended by ${signal}` : `exited with code ${code}`);
        setTimeout(() => setImmediate(finish), DRAIN_MS).unref();
        child.once("close", finish);
      });
    });
    let ending: Promise<void> | undefined;
    const end = async (): Promise<void> => {
      await started.endTree(() => {
        child.stdin.end();
        return Promise.race([exited, new Promise((done) => setTimeout(done, EXIT_WAIT_MS).unref())]);
      });
      child.stdout.destroy();
      child.stderr.destroy();
    };
    if (confinement === "unconfined" && row !== false) {
      // Once the owner turns the sandbox on, the next call starts it again inside one.
      const watch = setInterval(() => {
        if (!sandbox.isOff()) ending ??= end();
      }, CHOICE_POLL_MS).unref();
      child.once("exit", () => clearInterval(watch));
    }
    return {
      write(text) {
        // Calls that start together go in one write.
        if (!child.stdin.writableCorked) {
          child.stdin.cork();
          process.nextTick(() => child.stdin.uncork());
        }
        child.stdin.write(text);
      },
      output: child.stdout,
      errorOutput: () => errorOutput,
      exited,
      end: () => (ending ??= end()),
    };
  };
}
