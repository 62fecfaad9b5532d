import { sleep } from "./time.js";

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
