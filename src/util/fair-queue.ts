import { Semaphore } from "./concurrency.js";

/**
 * Runs a few jobs at a time. Each party has one job (or `perParty`) running or in line, and its next joins the back of the line,
 * so nobody waits for more than one job of each other party.
 */
export class FairQueue {
  readonly #slots: Semaphore;
  readonly #parties = new Map<string, { turn: Semaphore; jobs: number }>();

  constructor(
    slots: number,
    private readonly perParty = 1,
  ) {
    this.#slots = new Semaphore(slots);
  }

  async run<T>(name: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const party = this.#parties.get(name) ?? { turn: new Semaphore(this.perParty), jobs: 0 };
    this.#parties.set(name, party);
    party.jobs++;
    try {
      return await party.turn.run(signal, () => this.#slots.run(signal, work));
    } finally {
      if (--party.jobs === 0) this.#parties.delete(name);
    }
  }
}
