// Runs before each file of the workerd project.
import { basename, dirname } from "node:path";
import { beforeAll, beforeEach, expect, vi } from "vitest";
import { moveClocks, needsNode, running } from "./running.js";
import { SKIPS } from "./skips.js";
import { starts } from "./start.js";

const path = expect.getState().testPath;
const tasksIn = ({ tasks = [] }) => tasks.flatMap((task) => [task, ...tasksIn(task)]);

// biome-ignore lint/correctness/noEmptyPattern: Vitest reads the names of fixtures from this pattern.
beforeAll(({}, file) => {
  for (const words of Object.keys(SKIPS[basename(path, ".test.ts")] ?? {})) {
    const named = tasksIn(file).filter(({ name }) => name.includes(words));
    if (named.length === 0) throw new Error(`skips.ts lists "${words}", and no test here has that name.`);
    for (const task of named.flatMap((each) => [each, ...tasksIn(each)])) task.mode = "skip";
  }
});

// Those in test/cloudflare start workerd in ways of their own.
if (basename(dirname(path)) !== "cloudflare") {
  beforeEach(() => {
    const [before, wasRunning] = [starts.count, running.size > 0];
    return () => {
      if (!wasRunning && starts.count === before) throw needsNode("starts no server under workerd");
    };
  });
}

/** A test that moves its own clock moves its servers' too, as it does when they are in its process. */
function shareFakeClock() {
  const { useFakeTimers, useRealTimers, setSystemTime } = vi;
  let isStopped = true;
  const share = () =>
    moveClocks({
      aheadMs: Date.now() - vi.getRealSystemTime(),
      stoppedAt: isStopped ? Date.now() : undefined,
    });
  Object.assign(vi, {
    sharesClock: true,
    useFakeTimers(options) {
      if (options?.toFake?.join() !== "Date") throw needsNode("fakes timers, which are another process's");
      isStopped = !options.shouldAdvanceTime;
      useFakeTimers(options);
      share();
    },
    setSystemTime(time) {
      setSystemTime(time);
      share();
    },
    useRealTimers() {
      useRealTimers();
      moveClocks({ aheadMs: 0 });
    },
  });
}

if (!vi.sharesClock) shareFakeClock();
