import { GrammarError, messageOf } from "../../../kernel/errors.js";

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 60_000;

/** Remembers a failure, and waits twice as long after each one in a row. */
export class BackOff {
  error?: string;
  private waitMs = FIRST_WAIT_MS;
  private until = 0;

  get isWaiting(): boolean {
    return performance.now() < this.until;
  }

  failed(error: unknown): void {
    this.error = error instanceof GrammarError ? `${error.message} ${error.fix}` : messageOf(error);
    // Requests that fail together are one failure.
    if (this.isWaiting) return;
    this.until = performance.now() + this.waitMs;
    this.waitMs = Math.min(2 * this.waitMs, LONGEST_WAIT_MS);
  }

  succeeded(): void {
    this.error = undefined;
    this.waitMs = FIRST_WAIT_MS;
    this.until = 0;
  }
}
