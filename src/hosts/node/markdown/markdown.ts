import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { LRUCache } from "lru-cache";
import { renderPlain } from "../../../features/articles/markdown/plain.js";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { errorCode, GrammarError } from "../../../kernel/errors.js";
import { sha256 } from "../../../kernel/hash.js";
import { InFlight } from "../../../kernel/host/in-flight.js";
import type { Markdown, MarkdownOperations } from "../../../kernel/host/markdown.js";
import { Semaphore } from "../../../util/concurrency.js";

const BASE_MS = 4000;
const MS_PER_CHARACTER = 0.025;
/** Jobs over this size queue apart, so that small ones never wait behind them. */
const LARGE_CHARACTERS = 128 * 1024;
const REMEMBER_MS = 10 * 60 * 1000;

const wasCutOff = (error: unknown): error is GrammarError =>
  error instanceof GrammarError && error.code === "too_large";

export function createMarkdown(): { markdown: Markdown; close(): Promise<unknown> } {
  // Anyone may have a suggestion checked, so checks hold up neither pages nor the owner's writes.
  const queues = { checks: new ThreadQueue(), small: new ThreadQueue(), large: new ThreadQueue() };
  const running = new Map<string, Promise<unknown>>();
  const cutOff = new LRUCache<string, GrammarError>({ max: 1000, ttl: REMEMBER_MS });

  /** Equal jobs share one run, and one that was cut off is not soon tried again. */
  async function run(job: Job, usualQueue: ThreadQueue): Promise<unknown> {
    const text = JSON.stringify(job);
    const key = sha256(text);
    if (cutOff.has(key)) throw cutOff.get(key);
    const shared = running.get(key);
    if (shared) return structuredClone(await shared);
    const queue = text.length > LARGE_CHARACTERS ? queues.large : usualQueue;
    const outcome = queue.run(job, Math.round(BASE_MS + text.length * MS_PER_CHARACTER));
    running.set(key, outcome);
    try {
      return await outcome;
    } catch (error) {
      if (wasCutOff(error)) cutOff.set(key, error);
      throw error;
    } finally {
      running.delete(key);
    }
  }

  const offload = <Name extends keyof Markdown>(name: Name, queue: ThreadQueue): Markdown[Name] =>
    ((...args: unknown[]) => run({ name, args }, queue)) as Markdown[Name];

  const markdown: Markdown = {
    split: offload("split", queues.checks),
    isolate: offload("isolate", queues.checks),
    checkContent: offload("checkContent", queues.checks),
    divide: offload("divide", queues.small),
    fit: offload("fit", queues.small),
    definitionsFor: offload("definitionsFor", queues.small),
    checkNewLabels: offload("checkNewLabels", queues.small),
    dropDefinitions: offload("dropDefinitions", queues.small),
    keepListStarts: offload("keepListStarts", queues.small),
    imagePaths: offload("imagePaths", queues.small),
    render: (pieces, options) =>
      offload("render", queues.small)(pieces, options).catch((error: unknown) => {
        if (!wasCutOff(error)) throw error;
        return pieces.map(({ content }) => renderPlain(content));
      }),
  };
  return { markdown, close: () => Promise.all(Object.values(queues).map((queue) => queue.close())) };
}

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
class ThreadQueue {
  readonly #slots = new Semaphore(THREADS);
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
  const worker = new Worker(new URL("./thread.js", import.meta.url), {
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
  });
  await once(worker, "message");
  return worker;
}
