import { GrammarError } from "../../../kernel/errors.js";
import { InFlight } from "../../../kernel/host/in-flight.js";
import type { Turn } from "../../../kernel/host/turn.js";
import { FairQueue } from "../../../util/fair-queue.js";
import { untilAborted } from "../../../util/time.js";

export interface Slot {
  /** Aborts with a GrammarError when the caller leaves, or the server stops. */
  stopping: AbortSignal;
  release(): void;
}

const PARTY_SHARE = 4;

const cancelled = (): GrammarError =>
  new GrammarError("cancelled", "The caller left before its script was done.", "Call again, and wait.");

/**
 * Bounds the scripts that are open. Each lane has its own slots, of which a party gets a quarter.
 * So has each depth, with half as many as the last: a script waits only for deeper ones, and the deepest can go on.
 */
export class ScriptSlots {
  readonly #queues = new Map<string, FairQueue>();
  readonly #inFlight = new InFlight();

  constructor(private readonly atOnce: number) {}

  take({ lane, party, signals }: Turn, depth: number): Promise<Slot> {
    const name = `${lane} ${depth}`;
    const slots = Math.max(Math.ceil(this.atOnce / 2 ** depth), Math.min(this.atOnce, 2));
    const queue = this.#queues.get(name) ?? new FairQueue(slots, Math.ceil(slots / PARTY_SHARE));
    this.#queues.set(name, queue);
    const stopped = new AbortController();
    return new Promise((resolve, reject) => {
      const held = () => new Promise<void>((release) => resolve({ stopping: stopped.signal, release }));
      this.#inFlight
        .run(AbortSignal.any(signals), (signal) =>
          queue.run(party, signal, () => untilAborted(held(), signal)),
        )
        .catch((error: unknown) => {
          stopped.abort(error instanceof GrammarError ? error : cancelled());
          reject(stopped.signal.reason);
        });
    });
  }

  close(): Promise<void> {
    return this.#inFlight.close();
  }
}
