import { GrammarError } from "../errors.js";

/** Ends a call when its time is up or its caller cancels. Most calls never need the signal, so it is made on demand. */
export class Deadline {
  private controller?: AbortController;
  private timer?: ReturnType<typeof setTimeout>;
  private restartsUntil = 0;
  private progressCameLate = false;

  constructor(
    private readonly timeoutMs: number,
    private readonly cancelled?: AbortSignal,
    /** With this, progress restarts the timeout until so long has passed. */
    private readonly longestMs?: number,
  ) {}

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    return this.controller.signal;
  }

  noteProgress(): void {
    if (performance.now() < this.restartsUntil) this.timer?.refresh();
    else this.progressCameLate = true;
  }

  async run<T>(work: () => T | Promise<T>): Promise<T> {
    if (this.cancelled?.aborted) throw this.cancellation(false);
    const working = work();
    if (!(working instanceof Promise)) return working;
    let stop = (_reason: GrammarError): void => {};
    const stopped = new Promise<never>((_resolve, reject) => {
      stop = (reason) => {
        reject(reason);
        this.controller ??= new AbortController();
        this.controller.abort(reason);
      };
    });
    this.timer = setTimeout(() => stop(this.timeout()), this.timeoutMs);
    if (this.longestMs) this.restartsUntil = performance.now() + this.longestMs - this.timeoutMs;
    const onCancel = (): void => stop(this.cancellation(true));
    this.cancelled?.addEventListener("abort", onCancel);
    try {
      return await Promise.race([stopped, working]);
    } finally {
      clearTimeout(this.timer);
      this.timer = undefined;
      this.cancelled?.removeEventListener("abort", onCancel);
    }
  }

  private timeout(): GrammarError {
    return new GrammarError(
      "timeout",
      this.whyItEnded(),
      "If it changes something, check whether it took effect before you repeat it. Otherwise ask for less, or raise the row's timeout_ms.",
      { ran: true, timeout_ms: this.timeoutMs },
    );
  }

  private whyItEnded(): string {
    const { timeoutMs, longestMs = 0 } = this;
    if (this.progressCameLate && longestMs > timeoutMs)
      return `The call went on past the limit upstream_call_seconds (${longestMs / 1000}), and was stopped.`;
    return `The call did not finish${longestMs ? ", or report progress," : ""} within ${timeoutMs} ms, and was stopped.`;
  }

  private cancellation(ran: boolean): GrammarError {
    const reason: unknown = this.cancelled?.reason;
    if (reason instanceof GrammarError) return reason.withDetails({ ran });
    return new GrammarError(
      "cancelled",
      "The caller cancelled the call.",
      "Check whether it took effect before you repeat it.",
      { ran },
    );
  }
}
