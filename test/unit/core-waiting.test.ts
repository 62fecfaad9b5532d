import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { startChores } from "../../src/kernel/chores.js";
import { sleep } from "../../src/util/time.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test("a chore runs at once unless it has just been done", async () => {
  const [due, done] = [vi.fn(async () => {}), vi.fn(async () => {})];
  const chores = [
    { everyMs: 100, run: due },
    { everyMs: 100, run: done, isDone: true },
  ];
  const stop = startChores(chores, vi.fn());
  expect([due.mock.calls.length, done.mock.calls.length]).toEqual([1, 0]);
  await vi.advanceTimersByTimeAsync(100);
  expect([due.mock.calls.length, done.mock.calls.length]).toEqual([2, 1]);
  await stop();
});

test("an aborted sleep gives the reason, and leaves no timer", async () => {
  const controller = new AbortController();
  const sleeping = sleep(100, controller.signal);
  controller.abort("stopped");
  await expect(sleeping).rejects.toBe("stopped");
  expect(vi.getTimerCount()).toBe(0);
});
