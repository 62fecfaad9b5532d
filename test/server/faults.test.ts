/** @module-tag stress */
import { expect, test } from "vitest";
import { runFaults } from "../faults/harness.js";
import { onPostgres } from "../support/storage.js";

const LONG = { timeout: 300_000 };
const RUN = { database: onPostgres ? "postgres" : "sqlite", seed: "1" };

test("nothing acknowledged is lost to kills, restarts, a full disk or a bad upstream", LONG, async () => {
  const report = await runFaults({ ...RUN, kills: 3 });
  expect(report).toMatchObject({ problems: [], kills: 3, restarts: onPostgres ? 2 : 0 });
  if (report.disk !== "none") expect([report.fills, report.unavailable > 0]).toEqual([1, true]);
});

test.skipIf(onPostgres)("the harness catches a build that answers before it commits", LONG, async () => {
  const { problems } = await runFaults({ ...RUN, kills: 2, broken: true, mount: false });
  expect(problems).toContainEqual(expect.stringContaining("Acknowledged receipts that are missing"));
});
