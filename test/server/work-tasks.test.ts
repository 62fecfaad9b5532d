import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PASSES, startWork, wantsWord } from "../support/work.js";

const FAILURE = { failure_class: "missing_dependency", layer: "build", invariant: "the lockfile installs" };

describe("creating", () => {
  test("a task that could never be judged is refused, and nobody can set a state", async () => {
    const { server, create, tryCreate } = await startWork({ allowExec: false });
    const cases = [
      [{ acceptance: [] }, "at least one test"],
      [{ acceptance: undefined }, "acceptance"],
      [{ acceptance: [{ expect: "true" }] }, "exactly one"],
      [{ acceptance: [{ ...PASSES, expcet: "x" }] }, "expcet"],
      [{ acceptance: [{ ...PASSES, expect: "length(" }] }, "cannot be read"],
      [{ acceptance: [{ ...PASSES, expect: 'contains "$evidence.word"' }] }, "its own test"],
      [{ acceptance: [{ url: "http://$evidence.host/" }] }, "fixed host"],
      [{ acceptance: [{ call: "LOCAL_EXEC", args: "cat $evidence.file" }] }, "as code"],
      [{ acceptance: [{ command: "true" }] }, "does not run commands"],
      [{ capabilities: ["all of them"] }, "not a scope"],
      [{ depends_on: ["nothing"] }, "does not exist"],
      [{ task_id: "self", depends_on: ["self"] }, "cycle"],
      [{ red_first: true }, "pass already"],
      [{ state: "completed" }, "state"],
    ];
    for (const [fields, cause] of cases)
      expect(await tryCreate(fields), cause).toMatchObject({
        ok: false,
        message: expect.stringContaining(cause),
      });
    expect((await server.get("/api/work")).total).toBe(0);
    const task_id = await create({
      red_first: true,
      acceptance: [PASSES, { ...PASSES, expect: 'contains "later"' }],
    });
    expect(await server.request("PATCH", `/api/work/task/${task_id}`, { state: "completed" })).toMatchObject({
      ok: false,
      argument: "state",
    });
  });

  test("many tasks may depend on each other in any order, and are added all or not at all", async () => {
    const { server } = await startWork();
    const tasks = (...edges) =>
      edges.map(([task_id, ...depends_on]) => ({
        task_id,
        depends_on,
        objective: task_id,
        acceptance: [PASSES],
      }));
    const add = (...edges) => server.request("POST", "/api/work/tasks", { tasks: tasks(...edges) });
    expect(await add(["free"], ["a", "b"], ["b", "c"], ["c", "a"])).toMatchObject({
      error: "invalid",
      cycle: ["a", "b", "c", "a"],
    });
    expect(await add(["a"], ["a"])).toMatchObject({ error: "exists" });
    expect((await add(["a", "b"], ["b"])).tasks).toMatchObject([{ ready: false }, { ready: true }]);
    expect(await server.get("/api/work?limit=1")).toMatchObject({
      total: 2,
      tasks: [{ task_id: "a" }],
      next: expect.any(Number),
    });
  });
});

describe("failures", () => {
  test("a refusal opens one child for each distinct failure, and they close if the parent then passes", async () => {
    const { server, create, lease, task } = await startWork();
    const id = await create({
      capabilities: ["ECHO"],
      acceptance: [PASSES, wantsWord("right", { invariant: "the word is right", layer: "words" })],
    });
    const { submit } = await lease();
    const { failure_task } = await submit({ word: "wrong" });
    expect((await submit({ word: "worse" })).failure_task).toBe(failure_task);
    expect(await task(failure_task)).toMatchObject({
      parent_task: id,
      failure: { failure_class: "expectation", layer: "words", invariant: "the word is right" },
      capabilities: ["ECHO"],
      acceptance: [{ invariant: "the word is right" }],
    });
    expect(await lease()).toMatchObject({ task: null });
    expect(await submit({ word: "right" })).toMatchObject({ accepted: true });
    expect((await server.get(`/api/work/task/${id}`)).children).toMatchObject([
      { task_id: failure_task, state: "completed" },
    ]);
  });

  test("once the lease ends the child can be leased, and the parent must still pass its own tests", async () => {
    const { create, lease, task } = await startWork();
    const id = await create({ acceptance: [PASSES, wantsWord("right")] });
    await create({ task_id: "after", depends_on: [id] });
    const first = await lease();
    expect(await first.fail({ ...FAILURE, layer: " " })).toMatchObject({
      error: "bad_arguments",
      argument: "layer",
    });
    const { failure_task, state } = await first.fail(FAILURE);
    const repair = await lease();
    expect([state, repair.id, repair.task.failure, repair.task.acceptance.length]).toEqual([
      "repair_required",
      failure_task,
      FAILURE,
      2,
    ]);
    expect(await lease()).toMatchObject({ task: null });
    await repair.submit({ word: "right" });
    expect([(await task(id)).state, (await task("after")).ready]).toEqual(["open", false]);
    await (await lease()).submit({ word: "right" });
    expect((await lease()).id).toBe("after");
  });

  test("attempts and depth are capped, and a retry starts afresh", async () => {
    const { server, create, lease, task } = await startWork();
    const capped = await create({ max_attempts: 2, acceptance: [wantsWord("right")] });
    const { submit } = await lease();
    expect([(await submit({ word: "a" })).state, (await submit({ word: "b" })).state]).toEqual([
      "leased",
      "needs_owner",
    ]);
    expect([(await submit({ word: "right" })).error, (await lease()).task]).toEqual(["lease_lost", null]);

    const deep = await create({});
    const states = [];
    for (let leased = await lease(); leased.task; leased = await lease())
      states.push((await leased.fail(FAILURE)).state);
    expect(states).toEqual(["repair_required", "repair_required", "repair_required", "needs_owner"]);
    for (const id of [capped, deep]) {
      await server.request("POST", `/api/work/task/${id}/retry`);
      expect(await task(id)).toMatchObject({ state: "open", ready: true, attempts: 0 });
    }
    expect((await server.get("/api/work?state=superseded")).total).toBe(4);
  });

  test("a recheck turns a regression into a child task", async () => {
    const { server, create, lease, task, workspace } = await startWork({ runsCommands: true });
    writeFileSync(join(workspace, "feature"), "");
    const id = await create({ acceptance: [wantsWord("kept"), { command: "test -e feature" }] });
    await (await lease()).submit({ word: "kept" });
    const after = await create({ depends_on: [id] });
    const recheck = () => server.request("POST", "/api/work/recheck");
    expect(await recheck()).toMatchObject({ checked: 1, regressions: [] });
    rmSync(join(workspace, "feature"));
    const [{ failure_task }] = (await recheck()).regressions;
    expect(await task(failure_task)).toMatchObject({
      parent_task: id,
      ready: true,
      acceptance: [{ command: "test -e feature" }],
    });
    expect([(await task(id)).state, (await task(after)).ready, (await recheck()).checked]).toEqual([
      "repair_required",
      false,
      0,
    ]);
  });
});

test("a recheck reports changed protected files, lets a repair restore them, and blames no test that could not run", async () => {
  const { server, create, lease, task, workspace } = await startWork({ runsCommands: true });
  const check = (script) => writeFileSync(join(workspace, "check.sh"), script);
  const recheck = () => server.request("POST", "/api/work/recheck");
  check("exit 0");
  const id = await create({ protected: ["check.sh"], acceptance: [{ command: "sh check.sh" }] });
  expect(await server.request("POST", "/api/work/recheck", { task_id: id })).toMatchObject({
    error: "invalid",
  });
  await (await lease()).submit();
  check("no-such-program");
  expect(await recheck()).toMatchObject({
    unchecked: [id],
    regressions: [],
    protected_changed: [{ task_id: id, paths: ["check.sh"] }],
  });
  check("exit 1");
  expect((await recheck()).regressions).toHaveLength(1);
  check("exit 0");
  for (const _ of ["the repair", "its parent"]) await (await lease()).submit();
  expect((await task(id)).state).toBe("completed");
});

describe("steering", () => {
  test("a revision reaches the task's repairs", async () => {
    const { server, create, lease, task } = await startWork();
    const task_id = await create({ capabilities: ["ECHO"] });
    const { failure_task } = await (await lease()).fail(FAILURE);
    await server.result("TASK_REVISE", { task_id, priority: 1 });
    expect(await task(failure_task)).toMatchObject({ priority: 1, ready: true });
    await server.result("TASK_REVISE", { task_id, capabilities: [] });
    expect([(await task(failure_task)).state, (await task(task_id)).ready]).toEqual(["superseded", true]);
  });

  test("revisions are kept, swap on a hash, and cannot make a cycle", async () => {
    const { server, create, task } = await startWork();
    await create({ task_id: "a" });
    await create({ task_id: "b", depends_on: ["a"] });
    const revise = (fields) => server.request("PATCH", "/api/work/task/a", fields);
    const { hash } = await task("a");
    expect((await revise({ objective: "Better words.", expected_hash: hash })).task).toMatchObject({
      revision: 2,
      priority: 5,
    });
    expect(await revise({ priority: 1, expected_hash: hash })).toMatchObject({ error: "STALE" });
    expect(await revise({ depends_on: ["b"] })).toMatchObject({ error: "invalid", cycle: ["a", "b", "a"] });
    expect((await server.get("/api/work/task/a")).revisions.map(({ objective }) => objective)).toEqual([
      "Do the thing.",
      "Better words.",
    ]);
  });

  test("a submission is refused, naming the blocker, while a dependency is open", async () => {
    const { server, worker, create, lease } = await startWork();
    await create({ task_id: "x" });
    const { submit } = await lease();
    await create({ task_id: "y" });
    await server.result("TASK_REVISE", { task_id: "x", depends_on: ["y"] });
    expect(await submit()).toMatchObject({ error: "invalid", blocked_by: ["y"] });
    const { lease_token } = await lease();
    expect(await worker.request("POST", "/api/work/task/x/submit", { lease_token })).toMatchObject({
      error: "lease_lost",
      message: expect.stringContaining("waits for y"),
    });
  });

  test("superseding ends a lease, and never counts as completing a dependency", async () => {
    const { server, create, lease, task } = await startWork();
    for (const [task_id, ...depends_on] of [["a"], ["b"], ["after-a", "a"], ["after-b", "b"], ["better"]])
      await create({ task_id, depends_on });
    const { submit } = await lease();
    await server.result("TASK_SUPERSEDE", "a|better");
    await server.result("TASK_SUPERSEDE", "b");
    expect((await submit()).error).toBe("lease_lost");
    expect(await task("after-a")).toMatchObject({ state: "open", blocked_by: ["better"] });
    expect(await task("after-b")).toMatchObject({
      state: "needs_owner",
      reason: expect.stringContaining("superseded"),
    });
    for (const id of ["a", "after-b"])
      expect(await server.request("POST", `/api/work/task/${id}/retry`)).toMatchObject({ error: "invalid" });
  });
});
