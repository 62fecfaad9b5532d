import { untilAborted } from "./until-aborted.js";

/** Bounds how much work runs at once. The rest waits in order, and leaves the queue when aborted. */
export class Slots {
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
