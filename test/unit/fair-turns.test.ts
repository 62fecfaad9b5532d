import { expect, onTestFinished, test, vi } from "vitest";
import { FairTurns } from "../../src/util/fair-turns.js";
import { nextTurn } from "../../src/util/time.js";

/** The clock moves by what the steps cost. Like a running one, it never reads the same twice. */
function setUp() {
  let clock = 0;
  const spy = vi.spyOn(performance, "now").mockImplementation(() => {
    clock += 1e-6;
    return clock;
  });
  onTestFinished(() => spy.mockRestore());
  const turns = new FairTurns();
  const ran = [];
  async function step(party, costMs, label = party) {
    const turn = turns.take(party);
    if (turn) await turn;
    clock += costMs;
    ran.push(label);
  }
  return { turns, ran, step };
}
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

test("cheap steps all run in the same pass of the event loop", async () => {
  const { ran, step } = setUp();
  const passed = nextTurn();
  times(200, () => step("a", 0.01));
  await passed;
  expect(ran).toHaveLength(200);
});

test("a hundred slow steps of one party hold up another for one step, and keep their order", async () => {
  const { ran, step } = setUp();
  await Promise.all([...times(100, (n) => step("busy", 30, n)), step("other", 1)]);
  expect(ran).toEqual([0, "other", ...times(99, (n) => n + 1)]);
});

test("two busy parties alternate", async () => {
  const { ran, step } = setUp();
  await Promise.all([...times(4, () => step("a", 30)), ...times(4, () => step("b", 30))]);
  expect(ran.join("")).toBe("abababab");
});

test("a busy party rests while others arrive one in each pass, but only for four times as long as it ran", async () => {
  const { ran, step } = setUp();
  const busy = times(2, () => step("busy", 30));
  for (let count = 0; count < 150; count++) await nextTurn().then(() => step(`caller ${count}`, 1));
  await Promise.all(busy);
  expect(ran.lastIndexOf("busy")).toBeGreaterThan(115);
  expect(ran.lastIndexOf("busy")).toBeLessThan(125);
});

test.each([
  ["alone, it never rests", false, 0],
  ["while connections keep coming, it rests", true, 1],
])("a party whose passes are short: %s", async (_, areConnecting, rests) => {
  const { turns, step } = setUp();
  let rested = 0;
  for (let pass = 0; pass < 20 && rested === 0; pass++) {
    if (areConnecting) turns.noteConnection();
    await step("busy", 3);
    await nextTurn();
    if (turns.take("busy")) rested++;
    await new Promise(process.nextTick);
  }
  expect(rested).toBe(rests);
});

test("steps that arrive together cost the same each, however many they are", async () => {
  const { step } = setUp();
  await Promise.all(times(500, () => step("a", 0.001)));
  expect(performance.now.mock.calls.length).toBeLessThan(3 * 500);
});
