import type { Turn } from "../../kernel/host/turn.js";
import { nextTurn, sleep, workTime } from "../../util/time.js";
import { Lanes } from "../shared/lanes.js";

/** From the start of one job to the next in its lane, as a multiple of the first's length. */
const SPACING = 2;
const VISITORS_SPACING = 5;

/** Runs on the one thread what Node gives to others. Each lane rests after a job, so that callers are served between. */
export class HeavyWork {
  readonly #lanes = new Lanes(1);
  readonly #restsUntil = new Map<Turn["lane"], number>();

  /** The work must be bounded, since nothing can end it. */
  run<Result>(turn: Turn, work: () => Result | Promise<Result>): Promise<Result> {
    const { lane } = turn;
    return this.#lanes.run(turn, async (stopping) => {
      const restMs = (this.#restsUntil.get(lane) ?? 0) - performance.now();
      await (restMs > 0 ? sleep(restMs, stopping) : nextTurn());
      stopping.throwIfAborted();
      const [startedAt, workedBefore] = [performance.now(), workTime()];
      try {
        return await work();
      } finally {
        const spacing = lane === "anonymous" ? VISITORS_SPACING : SPACING;
        this.#restsUntil.set(lane, startedAt + spacing * (workTime() - workedBefore));
      }
    });
  }
}
