import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { errorCode, GrammarError } from "../../../kernel/errors.js";
import { InFlight } from "../../../kernel/host/in-flight.js";
import type { Turn } from "../../../kernel/host/turn.js";
import { FairQueue } from "../../../util/fair-queue.js";

export type Reply = { ok: true; result: unknown } | Failure;

const THREADS_IN_LANE = 2;
const HEAP_MB = 768;
const IDLE_MS = 60_000;

const cancelled = (): GrammarError =>
  new GrammarError("cancelled", "The caller left before its work was done.", "Call again, and wait.");

/** The threads that run one script. Every server in the process shares them, since one takes half a second to load. */
export class ThreadPool {
  readonly #idle = new Map<Worker, NodeJS.Timeout>();

  /** The script calls `serveJobs`. */
  constructor(private readonly script: URL) {}

  async take(): Promise<Worker> {
    const idle = [...this.#idle.keys()].at(-1);
    if (idle) return this.#wake(idle);
    const resourceLimits = { maxOldGenerationSizeMb: HEAP_MB };
    const worker = new Worker(this.script, { execArgv: [], resourceLimits });
    await once(worker, "message");
    return worker;
  }

  giveBack(worker: Worker): void {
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

/** Runs jobs on threads, each in its caller's turn. A thread that overruns, or whose caller has left, is ended. */
export class ThreadQueue {
  readonly #lanes = new Map<Turn["lane"], FairQueue>();
  readonly #inFlight = new InFlight();

  constructor(
    private readonly pool: ThreadPool,
    private readonly cutOff: (cause: string) => GrammarError,
  ) {}

  async run(job: unknown, allowedMs: number, { lane, party, signals }: Turn): Promise<unknown> {
    const queue = this.#lanes.get(lane) ?? new FairQueue(THREADS_IN_LANE);
    this.#lanes.set(lane, queue);
    const left = AbortSignal.any(signals);
    const reply = await this.#inFlight
      .run(left, (stopping) => queue.run(party, stopping, () => this.#ask(job, allowedMs, stopping)))
      .catch((error: unknown) => {
        throw left.aborted && !(error instanceof GrammarError) ? cancelled() : error;
      });
    if (!reply.ok) throw errorOf(reply);
    return reply.result;
  }

  close(): Promise<void> {
    return this.#inFlight.close();
  }

  async #ask(job: unknown, allowedMs: number, stopping: AbortSignal): Promise<Reply> {
    const worker = await this.pool.take();
    const overdue = AbortSignal.timeout(allowedMs);
    try {
      worker.postMessage(job);
      const [reply] = await once(worker, "message", { signal: AbortSignal.any([stopping, overdue]) });
      this.pool.giveBack(worker);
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
