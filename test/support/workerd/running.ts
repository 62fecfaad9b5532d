import { execFileSync } from "node:child_process";
import { join } from "node:path";

export const onWorkerd = process.env.GRAMMAR_TEST_DATABASE === "workerd";

/** The address of each workerd that is running, by its data folder. */
export const running = new Map<string, string>();

/** workerd names the file by the object's id, which follows from the names in its configuration. */
export const objectDatabaseIn = (data) =>
  join(data, "server", "df7d74f0733cf60fb1fcd86067e8a35e755ca35686990c7f2f84ad785fbec990.sqlite");

export const needsNode = (what) =>
  new Error(`This test ${what}. Make it portable, or list it in test/support/workerd/skips.ts.`);

/** Calls one of the doors in `wrapper.js`. */
export async function callWrapper(url, door, given) {
  const response = await fetch(`${url}/_test/${door}`, { method: "POST", body: JSON.stringify(given) });
  const { result, error } = await response.json();
  if (error) throw new Error(error);
  return result;
}

export let clock: { aheadMs: number; stoppedAt?: number } = { aheadMs: 0 };

/** A test goes on as soon as it has moved its own clock, so this blocks until the servers' have moved too. */
export function moveClocks(moved: typeof clock) {
  if (moved.aheadMs === 0 && clock.aheadMs === 0 && moved.stoppedAt === clock.stoppedAt) return;
  clock = moved;
  const post = `fetch(process.argv[1], { method: "POST", body: process.argv[2] }).then(() => process.exit())`;
  for (const url of running.values())
    execFileSync(process.execPath, ["-e", post, `${url}/_test/clock`, JSON.stringify(clock)]);
}
