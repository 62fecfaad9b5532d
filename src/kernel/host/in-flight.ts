import { GrammarError } from "../errors.js";

export const serverStopping = (): GrammarError =>
  new GrammarError("unavailable", "The server is stopping.", "Call again once it is back.", {
    stopping: true,
  });

/** Work that has started, so that closing can stop it and wait for it to clean up. */
export class InFlight {
  readonly #running = new Map<AbortController, Promise<unknown>>();
  #closed = false;

  /** The work's signal aborts with the caller's, or on `close`. */
  async run<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.#closed) throw serverStopping();
    const controller = new AbortController();
    const abort = () => controller.abort(signal.reason);
    signal.addEventListener("abort", abort);
    try {
      const outcome = work(controller.signal);
      this.#running.set(controller, outcome);
      return await outcome;
    } finally {
      signal.removeEventListener("abort", abort);
      this.#running.delete(controller);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const controller of this.#running.keys())
      controller.abort(serverStopping().withDetails({ ran: true }));
    await Promise.allSettled(this.#running.values());
  }
}
