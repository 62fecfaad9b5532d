import { realpathSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join, relative, sep } from "node:path";
import type { ProcessOutcome, ProcessRequest, RunProcess } from "../kernel/host/executor.js";
import { InFlight } from "../kernel/host/in-flight.js";
import { overLimit } from "../kernel/limits.js";
import { untilAborted } from "../util/time.js";
import { cachesBeside, sharedCaches } from "./sandbox/caches.js";
import { requireStarted, retryingSetup } from "./sandbox/launch.js";
import type { Confinement } from "./sandbox/policy.js";
import type { Sandbox } from "./sandbox/sandbox.js";
import type { ChildProcess } from "./start.js";
import { startProcess } from "./supervise.js";

/** How long output is awaited after the command exits, when something that it left behind holds the pipes. */
const DRAIN_MS = 200;

interface ProcessOptions {
  workspace: string;
  sandbox: Sandbox;
  /** For standard output and standard error together. */
  maxBytes: number;
}

export function createRunProcess(options: ProcessOptions): { run: RunProcess; close(): Promise<void> } {
  const inFlight = new InFlight();
  return {
    run: (request) =>
      inFlight.run(request.signal, (signal) =>
        retryingSetup(() => runProcess({ ...request, signal }, options)),
      ),
    close: () => inFlight.close(),
  };
}

function confine(request: ProcessRequest, { workspace, sandbox }: ProcessOptions): Promise<Confinement> {
  const { cwd, isTest, command: given } = request;
  const command = "shell" in given ? [given.shell] : given.argv;
  if (!isTest || request.sandbox === false)
    return sandbox.forProgram({ ownFolder: workspace, row: request.sandbox, command });
  const needs = { command: [...command, workspace], row: request.sandbox };
  if (!cwd) {
    const caches = sharedCaches("tests", workspace);
    return sandbox.forWork({ ...needs, caches, writable: [workspace], readable: [join(workspace, ".git")] });
  }
  // A checkout is an entry of the temporary folder. `cwd` may lie deeper, where a test could have put a link.
  const temporary = realpathSync(tmpdir());
  const [checkout = ""] = relative(temporary, cwd).split(sep);
  if (["", ".."].includes(checkout)) throw new Error(`${cwd} is not in a checkout.`);
  const top = join(temporary, checkout);
  return sandbox.forWork({ ...needs, caches: cachesBeside(top), writable: [top] });
}

async function runProcess(request: ProcessRequest, options: ProcessOptions): Promise<ProcessOutcome> {
  const sandbox = await confine(request, options);
  request.signal.throwIfAborted();
  const { child, endTree, release } = await startProcess(
    { ...request, sandbox },
    request.cwd ?? options.workspace,
  );
  try {
    const outcome = await untilAborted(outcomeOf(child, options.maxBytes), request.signal);
    await requireStarted(child, new TextDecoder().decode(outcome.stderr));
    // A sandbox ends with its command, and so does any job that was left in it.
    if (sandbox !== "unconfined") await endTree();
    return outcome;
  } catch (error) {
    await endTree();
    throw error;
  } finally {
    release();
    child.stdout?.destroy();
    child.stderr?.destroy();
  }
}

function outcomeOf(child: ChildProcess, maxBytes: number): Promise<ProcessOutcome> {
  return new Promise((resolve, reject) => {
    let size = 0;
    const collect = (stream: ChildProcess["stdout"]): Buffer[] => {
      const chunks: Buffer[] = [];
      stream?.on("error", reject).on("data", (chunk: Buffer) => {
        size += chunk.length;
        if (size <= maxBytes) chunks.push(chunk);
        else {
          stream.pause();
          reject(overLimit("The command's output", "upstream_bytes", maxBytes).withDetails({ ran: true }));
        }
      });
      return chunks;
    };
    const stdout = collect(child.stdout);
    const stderr = collect(child.stderr);

    child.once("exit", (code, signal) => {
      const exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
      const finish = () => {
        clearTimeout(drain);
        child.off("close", finish);
        resolve({ exitCode, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr) });
      };
      // Timers run before reads, so on a busy event loop the pipes get one more turn.
      const drain = setTimeout(() => setImmediate(finish), DRAIN_MS);
      child.once("close", finish);
    });
  });
}
