import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";

const KEPT_LOG_CHARS = 4000;

/** Gives a function that starts `grammar serve`. */
export const nodeLauncher = (cli, flags, env) => () => {
  const child = spawn(process.execPath, [cli, "serve", "--json", "--port", "0", ...flags], { env });
  const firstLine = createInterface(child.stdout)[Symbol.asyncIterator]().next();
  return { child, url: firstLine.then(({ value = "{}" }) => JSON.parse(value).url) };
};

/** Gives a function that starts workerd itself, on a bundle of the build in `folder`. */
export async function workerdLauncher(folder, { GRAMMAR_DATA: data, TERMINAL_KEY, GRAMMAR_VAULT_KEY }) {
  const { bundle } = await import("../../deploy/cloudflare/bundle.js");
  const { startWorkerd } = await import("../../deploy/cloudflare/workerd.js");
  const file = await bundle(join(folder, "worker.js"), join(folder, "dist/hosts/cloudflare/worker.js"));
  return () =>
    startWorkerd({ bundle: file, data, variables: { TERMINAL_KEY, GRAMMAR_VAULT_KEY }, stdio: "pipe" });
}

/** One server process after another. `url` is set while one is listening. */
export class Server {
  /** Calls that the present process has answered with success. */
  successes = 0;

  constructor(launch, problems) {
    Object.assign(this, { launch, problems });
  }

  async start() {
    const { child, url } = await this.launch();
    let log = "";
    for (const output of [child.stdout, child.stderr])
      output.on("data", (text) => {
        log = (log + text).slice(-KEPT_LOG_CHARS);
      });
    Object.assign(this, { child, pid: child.pid, successes: 0, exited: once(child, "exit") });
    this.url = await url;
    if (!this.url) throw new Error(`A server did not start: ${log}`);
    child.on("exit", () => {
      if (!child.killed) this.problems.push(`A server ended by itself: ${log}`);
    });
  }

  async kill() {
    this.url = undefined;
    this.child?.kill("SIGKILL");
    await this.exited;
  }
}
