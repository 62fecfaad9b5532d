import { sleep, untilAborted } from "./time.js";

interface Waiting<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Group commit: items that arrive in one tick, or while a batch is being flushed, share the next flush.
 * `flush` gives one result for each item, in order; if it throws, all of them fail.
 */
export class Batcher<Item, Result> {
  private queue: Waiting<Item, Result>[] = [];
  private draining?: Promise<void>;

  constructor(private readonly flush: (items: Item[]) => Promise<Result[]>) {}

  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.queue.push({ item, resolve, reject });
      this.draining ??= this.drain();
    });
  }

  async idle(): Promise<void> {
    await this.draining;
  }

  private async drain(): Promise<void> {
    while (this.queue.length > 0) {
      await new Promise((resolve) => setImmediate(resolve));
      const batch = this.queue;
      this.queue = [];
      try {
        const results = await this.flush(batch.map(({ item }) => item));
        for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Result);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.draining = undefined;
  }
}

/** Runs a job for a key on request. All requests made during a run, or the gap after it, share one more run. */
export class Coalescer {
  private readonly wanted = new Set<string>();
  private readonly loops = new Map<string, Promise<void>>();
  private readonly closing = new AbortController();

  /** The job must not throw. */
  constructor(
    private readonly job: (key: string, signal: AbortSignal) => Promise<void>,
    private readonly gapMs: number,
  ) {}

  request(key: string): void {
    if (this.closing.signal.aborted) return;
    this.wanted.add(key);
    if (!this.loops.has(key)) this.loops.set(key, this.loop(key));
  }

  /** Aborts the jobs that are running, and waits for them. */
  async close(): Promise<void> {
    this.closing.abort();
    await Promise.all(this.loops.values());
  }

  private async loop(key: string): Promise<void> {
    while (this.wanted.delete(key) && !this.closing.signal.aborted) {
      // A signal for each run, so that many keys do not pile their listeners on one.
      const signal = AbortSignal.any([this.closing.signal]);
      await this.job(key, signal);
      await sleep(this.gapMs, signal).catch(() => {});
    }
    this.loops.delete(key);
  }
}

/** Bounds how much work runs at once. The rest waits in order, and leaves the queue when aborted. */
export class Semaphore {
  readonly #waiting = new Set<() => void>();

  constructor(private free: number) {}

  async run<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    let admit = (): void => {};
    try {
      if (this.free > 0) this.free--;
      else {
        const turn = new Promise<void>((resolve) => {
          admit = resolve;
        });
        this.#waiting.add(admit);
        await untilAborted(turn, signal);
      }
      return await work();
    } finally {
      const heldSlot = !this.#waiting.delete(admit);
      if (heldSlot) this.#passOn();
    }
  }

  #passOn(): void {
    const [next] = this.#waiting;
    if (next) {
      this.#waiting.delete(next);
      next();
    } else this.free++;
  }
}
