import { GrammarError } from "../../kernel/errors.js";
import { InFlight } from "../../kernel/host/in-flight.js";
import type { Turn } from "../../kernel/host/turn.js";
import { FairQueue } from "../../util/fair-queue.js";

const cancelled = (): GrammarError =>
  new GrammarError("cancelled", "The caller left before its work was done.", "Call again, and wait.");

/** A queue for each kind of caller, in which its parties take turns. */
export class Lanes {
  readonly #queues = new Map<Turn["lane"], FairQueue>();
  readonly #inFlight = new InFlight();

  constructor(private readonly slotsInLane: number) {}

  /** The work's signal aborts when its caller leaves, or on `close`. */
  run<Result>(
    { lane, party, signals }: Turn,
    work: (stopping: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const queue = this.#queues.get(lane) ?? new FairQueue(this.slotsInLane);
    this.#queues.set(lane, queue);
    const left = AbortSignal.any(signals);
    return this.#inFlight
      .run(left, (stopping) => queue.run(party, stopping, () => work(stopping)))
      .catch((error: unknown) => {
        throw left.aborted && !(error instanceof GrammarError) ? cancelled() : error;
      });
  }

  close(): Promise<void> {
    return this.#inFlight.close();
  }
}
