// Runs before each file of the workerd project.
import { basename, dirname } from "node:path";
import { beforeAll, beforeEach, expect, vi } from "vitest";
import { logStream } from "../../../src/hosts/node/log-stream.js";
import "./hang-ups.js";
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
  beforeEach(({ task }) => {
    const [before, wasRunning] = [starts.count, running.size > 0];
    return () => {
      if (task.result.state !== "fail" && !wasRunning && starts.count === before)
        throw needsNode("starts no server under workerd");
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

/** A spy on the server's code would see nothing, and so find nothing wrong. Its log does come here. */
function refuseSpies() {
  const { spyOn } = vi;
  vi.spyOn = (object, ...more) => {
    if (object !== logStream && object !== console)
      throw needsNode("spies on code that runs in another process");
    return spyOn(object, ...more);
  };
}

// A worker keeps `vi` from one file to the next.
if (!vi.knowsWorkerd) {
  vi.knowsWorkerd = true;
  shareFakeClock();
  refuseSpies();
}
