import { expect, onTestFinished, test } from "vitest";
import { ThreadPool } from "../../src/hosts/node/threads/threads.js";

const poolOf = (code) => new ThreadPool(new URL(`data:text/javascript,${encodeURIComponent(code)}`));
const READY = `import { parentPort } from "node:worker_threads";
  parentPort.on("message", () => {}).postMessage("ready");`;

test.each(["anonymous", "token"])("the %s lane never takes the owner's loaded thread", async (lane) => {
  const pool = poolOf(READY);
  const owners = await pool.of("owner").take();
  pool.of("owner").giveBack(owners);
  const others = await pool.of(lane).take();
  onTestFinished(() => Promise.all([owners.terminate(), others.terminate()]));
  expect(others.threadId).not.toBe(owners.threadId);
  expect((await pool.of("owner").take()).threadId).toBe(owners.threadId);
});

test("a job takes a thread that comes free while a new one loads", async () => {
  const threads = poolOf(READY).of("owner");
  const busy = await threads.take();
  onTestFinished(() => busy.terminate());
  const taking = threads.take();
  threads.giveBack(busy);
  expect((await taking).threadId).toBe(busy.threadId);
});

test("a thread that cannot load fails each job that waits", async () => {
  const threads = poolOf('throw new Error("broken")').of("owner");
  const outcomes = await Promise.allSettled([threads.take(), threads.take()]);
  expect(outcomes.map(({ reason }) => reason?.message)).toEqual(["broken", "broken"]);
});
