/** @module-tag stress */
import { expect, test } from "vitest";
import { runFaults } from "../faults/harness.js";
import { SANDBOX_ENV } from "../support/sandbox.js";
import { onPostgres } from "../support/storage.js";
import { starts } from "../support/workerd/start.js";

const LONG = { timeout: 300_000 };
const RUN = { database: process.env.GRAMMAR_TEST_DATABASE, seed: "1", sandboxEnv: SANDBOX_ENV };

async function run(options) {
  const report = await runFaults({ ...RUN, ...options });
  // The harness starts workerd itself.
  if (report.database === "workerd") starts.count++;
  return report;
}

test("nothing acknowledged is lost to kills, restarts, a full disk or a bad upstream", LONG, async () => {
  const report = await run({ kills: 3 });
  expect(report).toMatchObject({ problems: [], kills: 3, restarts: onPostgres ? 2 : 0 });
  expect([report.commands.machineKills, report.landings.runnerKills]).toEqual([1, 1]);
  if (report.disk !== "none") expect([report.fills, report.unavailable > 0]).toEqual([1, true]);
});

test.skipIf(onPostgres)("the harness catches a build that answers before it commits", LONG, async () => {
  const { problems } = await run({ kills: 2, broken: true, mount: false });
  expect(problems).toContainEqual(expect.stringContaining("Acknowledged receipts that are missing"));
});
