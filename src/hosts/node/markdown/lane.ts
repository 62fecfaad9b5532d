import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import { InFlight } from "../../../kernel/host/in-flight.js";
import type { MarkdownOperations } from "../../../kernel/host/markdown.js";
import { errorCode } from "../../../util/error-code.js";
import { Slots } from "../../../util/semaphore.js";

const require = createRequire(import.meta.url);

export interface Job {
  name: keyof MarkdownOperations;
  args: unknown[];
}

export type Reply = { ok: true; result: unknown } | Failure;

const THREADS = 2;
const HEAP_MB = 768;
const IDLE_MS = 60_000;

const tooComplex = (cause: string): GrammarError =>
  new GrammarError(
    "too_large",
    `The Markdown was cut off: parsing it ${cause}.`,
    "Look for very deep nesting, long runs of brackets or emphasis marks, or one huge table or paragraph, and break it up.",
    { rule: "too_complex" },
  );

/** Every queue in the process shares these, since a new thread spends half a second loading the parser. */
const idleThreads = new Map<Worker, NodeJS.Timeout>();

/** A queue that runs two jobs at a time, each on a thread. A thread that overruns is ended. */
export class Lane {
  readonly #slots = new Slots(THREADS);
  readonly #inFlight = new InFlight();

  async run(job: Job, allowedMs: number): Promise<unknown> {
    const reply = await this.#inFlight.run(new AbortController().signal, (stopping) =>
      this.#slots.run(stopping, () => this.#ask(job, allowedMs, stopping)),
    );
    if (!reply.ok) throw errorOf(reply);
    return reply.result;
  }

  async close(): Promise<void> {
    await this.#inFlight.close();
  }

  async #ask(job: Job, allowedMs: number, stopping: AbortSignal): Promise<Reply> {
    const idle = [...idleThreads.keys()].at(-1);
    const worker = idle ? take(idle) : await startThread();
    const overdue = AbortSignal.timeout(allowedMs);
    try {
      worker.postMessage(job);
      const [reply] = await once(worker, "message", { signal: AbortSignal.any([stopping, overdue]) });
      worker.unref();
      idleThreads.set(worker, setTimeout(() => void take(worker).terminate(), IDLE_MS).unref());
      return reply;
    } catch (error) {
      await worker.terminate();
      stopping.throwIfAborted();
      if (overdue.aborted) throw tooComplex(`took more than ${Math.round(allowedMs / 1000)} seconds`);
      const exhausted = error instanceof RangeError || errorCode(error) === "ERR_WORKER_OUT_OF_MEMORY";
      throw exhausted ? tooComplex("needed too much memory") : error;
    }
  }
}

function take(worker: Worker): Worker {
  clearTimeout(idleThreads.get(worker));
  idleThreads.delete(worker);
  worker.ref();
  return worker;
}

async function startThread(): Promise<Worker> {
  // package.json maps this name into dist/, so it is found when this file runs from source too.
  const worker = new Worker(require.resolve("#markdown-thread"), {
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
  });
  await once(worker, "message");
  return worker;
}
