import { constants } from "node:os";
import type { ProcessOutcome, ProcessRequest, RunProcess } from "../kernel/host/host.js";
import { InFlight } from "../kernel/host/in-flight.js";
import { overLimit } from "../kernel/limits.js";
import { untilAborted } from "../util/time.js";
import type { ChildProcess } from "./start.js";
import { startProcess } from "./supervise.js";

/** How long output is awaited after the command exits, when something that it left behind holds the pipes. */
const DRAIN_MS = 200;

interface ProcessOptions {
  workspace: string;
  /** For standard output and standard error together. */
  maxBytes: number;
}

export function createRunProcess(options: ProcessOptions): { run: RunProcess; close(): Promise<void> } {
  const inFlight = new InFlight();
  return {
    run: (request) => inFlight.run(request.signal, (signal) => runProcess({ ...request, signal }, options)),
    close: () => inFlight.close(),
  };
}

async function runProcess(request: ProcessRequest, options: ProcessOptions): Promise<ProcessOutcome> {
  const { child, endTree, release } = await startProcess(
    { ...request, sandbox: "unconfined" },
    request.cwd ?? options.workspace,
  );
  try {
    return await untilAborted(outcomeOf(child, options.maxBytes), request.signal);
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
