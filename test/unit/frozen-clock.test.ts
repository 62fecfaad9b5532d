// On Cloudflare the clock stands still while code runs.
import { beforeEach, expect, test, vi } from "vitest";
import { ifQuick, spend } from "../../src/kernel/metering/meter.js";
import { FairTurns } from "../../src/util/fair-turns.js";
import { nextTurn, pacer } from "../../src/util/time.js";

beforeEach(() => void vi.spyOn(performance, "now").mockReturnValue(performance.now()));

/** How often a hundred steps give way. */
async function pausesIn(step) {
  const giveWay = vi.fn(nextTurn);
  const pace = pacer(giveWay);
  for (let count = 0; count < 100; count++, await pace()) step();
  return giveWay.mock.calls.length;
}

test("long work gives way every few steps, and after each that is counted as costly", async () => {
  expect(await pausesIn(() => {})).toBeGreaterThan(10);
  expect(await pausesIn(() => {})).toBeLessThan(15);
  expect(await pausesIn(() => ifQuick(() => spend(50_000)))).toBe(100);
});

test("one party's costly steps do not all go before another's, and all of them run", async () => {
  const turns = new FairTurns();
  const order = [];
  const step = async (party) => {
    await turns.take(party);
    ifQuick(() => spend(90_000));
    order.push(party);
  };
  await Promise.all([...Array(30).fill("busy").map(step), nextTurn().then(() => step("other"))]);
  expect(order.indexOf("other")).toBeLessThan(6);
  expect(order).toHaveLength(31);
});
