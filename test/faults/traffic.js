import { setTimeout as sleep } from "node:timers/promises";

/**
 * Keeps each kind's callers going, and gives a function that stops them. A kind of traffic has:
 * - `prepare()`, which runs before the faults;
 * - `callers`, each a function of a fresh id and the longest pause after it;
 * - `hasSucceeded`, since a run in which it never did would prove nothing about it;
 * - `check(stored)`, which compares what it was told with what is stored, and gives its counts;
 * - perhaps a `program` that it runs, and `settle()`, which waits for its work to end.
 */
export function startTraffic(kinds, { client, random }) {
  let [running, serial] = [true, 0];
  const callers = kinds
    .flatMap((kind) => kind.callers)
    .map(async ([send, longestPauseMs]) => {
      while (running) {
        await client.anyServer();
        await send(`n${++serial}`);
        await sleep(random.below(longestPauseMs));
      }
    });
  return () => {
    running = false;
    return Promise.all(callers);
  };
}
