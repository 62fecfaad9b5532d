import type { OutboundRequest } from "../../kernel/host/host.js";
import { Semaphore } from "../../util/concurrency.js";

export const LARGE_BYTES = 128 * 1024;

/**
 * Parsed, redacted and recorded, an upstream's answer takes many times its size. So one call at a time has a large
 * one, and the rest of the others' bytes wait outside the Worker's memory.
 */
export class LargeAnswers {
  readonly #slot = new Semaphore(1);
  /** A call that is redirected, or tries again, must not wait for itself. */
  #holder: OutboundRequest["callEnded"];

  /** Resolves when the request's call may read on. */
  admit({ callEnded, signal }: OutboundRequest): Promise<void> | undefined {
    if (!callEnded || callEnded === this.#holder) return undefined;
    return new Promise((admitted, refused) => {
      const hold = (): Promise<void> => {
        this.#holder = callEnded;
        admitted();
        return callEnded();
      };
      this.#slot.run(signal, hold).catch(refused);
    });
  }
}
