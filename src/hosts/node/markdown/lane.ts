import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { MarkdownOperations } from "../../../kernel/host/markdown.js";
import { Slots } from "../../../util/semaphore.js";
import { errorCode } from "../error-code.js";
import { InFlight } from "../in-flight.js";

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

/** A queue with threads of its own, started when needed. A thread that overruns is ended. */
export class Lane {
  readonly #slots = new Slots(THREADS);
  readonly #inFlight = new InFlight();
  readonly #idle = new Map<Worker, NodeJS.Timeout>();

  async run(job: Job, allowedMs: number): Promise<unknown> {
    const reply = await this.#inFlight.run(new AbortController().signal, (stopping) =>
      this.#slots.run(stopping, () => this.#ask(job, allowedMs, stopping)),
    );
    if (!reply.ok) throw errorOf(reply);
    return reply.result;
  }

  async close(): Promise<void> {
    await this.#inFlight.close();
    await Promise.all([...this.#idle.keys()].map((worker) => this.#take(worker).terminate()));
  }

  async #ask(job: Job, allowedMs: number, stopping: AbortSignal): Promise<Reply> {
    const [rested] = this.#idle.keys();
    const worker = rested ? this.#take(rested) : await startThread();
    const overdue = AbortSignal.timeout(allowedMs);
    try {
      worker.postMessage(job);
      const [reply] = await once(worker, "message", { signal: AbortSignal.any([stopping, overdue]) });
      worker.unref();
      this.#idle.set(worker, setTimeout(() => void this.#take(worker).terminate(), IDLE_MS).unref());
      return reply;
    } catch (error) {
      await worker.terminate();
      stopping.throwIfAborted();
      if (overdue.aborted) throw tooComplex(`took more than ${Math.round(allowedMs / 1000)} seconds`);
      const exhausted = error instanceof RangeError || errorCode(error) === "ERR_WORKER_OUT_OF_MEMORY";
      throw exhausted ? tooComplex("needed too much memory") : error;
    }
  }

  #take(worker: Worker): Worker {
    clearTimeout(this.#idle.get(worker));
    this.#idle.delete(worker);
    worker.ref();
    return worker;
  }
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
