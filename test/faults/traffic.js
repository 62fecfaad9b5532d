import { setTimeout as sleep } from "node:timers/promises";
import { within } from "./client.js";

const EASED_PAUSE_MS = 10_000;

/**
 * Keeps each kind's callers going. A kind of traffic has:
 * - `prepare()`, which runs before the faults;
 * - `callers`, each a function of a fresh id and the longest pause after it;
 * - `hasSucceeded`, since a run in which it never did would prove nothing about it;
 * - `check(stored)`, which compares what it was told with what is stored, and gives its counts;
 * - perhaps a `program` that it needs running, and `settle()`, which waits for its work to end.
 */
export function startTraffic(kinds, { client, random }) {
  let [running, serial, waits] = [true, 0, 0];
  const callers = kinds
    .flatMap((kind) => kind.callers)
    .map(async ([send, longestPauseMs]) => {
      while (running) {
        await client.anyServer();
        await send(`n${++serial}`);
        await sleep(random.below(longestPauseMs));
        await within(random.below(EASED_PAUSE_MS), () => waits === 0, 20);
      }
    });
  return {
    /** Eases off until something slow is done, which would otherwise have to share the processors with it. */
    async easeFor(work) {
      waits++;
      return work.finally(() => waits--);
    },
    stop() {
      running = false;
      return Promise.all(callers);
    },
  };
}
