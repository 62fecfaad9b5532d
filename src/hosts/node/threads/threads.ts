import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { errorCode, type GrammarError } from "../../../kernel/errors.js";
import type { Turn } from "../../../kernel/host/turn.js";
import { Lanes } from "../../shared/lanes.js";

export type Reply = { ok: true; result: unknown } | Failure;

const THREADS_IN_LANE = 2;
const HEAP_MB = 768;
const IDLE_MS = 60_000;

class Threads {
  readonly #idle = new Map<Worker, NodeJS.Timeout>();
  readonly #waiting: { resolve(worker: Worker): void; reject(error: unknown): void }[] = [];
  #loading = 0;

  constructor(private readonly script: URL) {}

  async take(): Promise<Worker> {
    const idle = [...this.#idle.keys()].at(-1);
    if (idle) return this.#wake(idle);
    // A busy thread is often free long before a new one has loaded, so the job takes whichever comes first.
    return new Promise((resolve, reject) => {
      this.#waiting.push({ resolve, reject });
      if (this.#loading < this.#waiting.length) this.#load();
    });
  }

  #load(): void {
    const resourceLimits = { maxOldGenerationSizeMb: HEAP_MB };
    const worker = new Worker(this.script, { execArgv: [], resourceLimits });
    this.#loading++;
    once(worker, "message")
      .finally(() => this.#loading--)
      .then(
        () => this.giveBack(worker),
        (error: unknown) => this.#waiting.shift()?.reject(error),
      );
  }

  giveBack(worker: Worker): void {
    const next = this.#waiting.shift();
    if (next) {
      next.resolve(worker);
      return;
    }
    worker.unref();
    this.#idle.set(worker, setTimeout(() => void this.#wake(worker).terminate(), IDLE_MS).unref());
  }

  #wake(worker: Worker): Worker {
    clearTimeout(this.#idle.get(worker));
    this.#idle.delete(worker);
    worker.ref();
    return worker;
  }
}

/** The threads that run one script. Every server in the process shares them, since one takes half a second to load. */
export class ThreadPool {
  readonly #groups: Record<"trusted" | "token" | "anonymous", Threads>;

  /** The script calls `serveJobs`. */
  constructor(script: URL) {
    this.#groups = {
      trusted: new Threads(script),
      token: new Threads(script),
      anonymous: new Threads(script),
    };
  }

  /** Tokens and visitors have their own, or a slow job would take the loaded thread and leave the owner to load another. */
  of(lane: Turn["lane"]): Threads {
    return this.#groups[lane === "token" || lane === "anonymous" ? lane : "trusted"];
  }
}

/** Runs jobs on threads, each in its caller's turn. A thread that overruns, or whose caller has left, is ended. */
export class ThreadQueue {
  readonly #lanes = new Lanes(THREADS_IN_LANE);

  constructor(
    private readonly pool: ThreadPool,
    private readonly cutOff: (cause: string) => GrammarError,
  ) {}

  async run(job: unknown, allowedMs: number, turn: Turn): Promise<unknown> {
    const reply = await this.#lanes.run(turn, (stopping) =>
      this.#ask(this.pool.of(turn.lane), job, allowedMs, stopping),
    );
    if (!reply.ok) throw errorOf(reply);
    return reply.result;
  }

  close(): Promise<void> {
    return this.#lanes.close();
  }

  async #ask(threads: Threads, job: unknown, allowedMs: number, stopping: AbortSignal): Promise<Reply> {
    const worker = await threads.take();
    const overdue = AbortSignal.timeout(allowedMs);
    try {
      worker.postMessage(job);
      const [reply] = await once(worker, "message", { signal: AbortSignal.any([stopping, overdue]) });
      threads.giveBack(worker);
      return reply;
    } catch (error) {
      await worker.terminate();
      stopping.throwIfAborted();
      if (overdue.aborted) throw this.cutOff(`took more than ${Math.round(allowedMs / 1000)} seconds`);
      const exhausted = error instanceof RangeError || errorCode(error) === "ERR_WORKER_OUT_OF_MEMORY";
      throw exhausted ? this.cutOff("needed too much memory") : error;
    }
  }
}
