// What an author does to tasks, tokens and machines while others are at work on them.
import { describe, expect, test } from "vitest";
import { startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { leaseAs, startWork, wantsWord } from "../support/work.js";

const FAILURE = { failure_class: "error", layer: "build", invariant: "it builds" };
const steer = (server, id, action, body) => server.request("POST", `/api/work/task/${id}/${action}`, body);
const send = (client, key, args) => client.request("POST", "/api/dispatch", { key, args });

describe("an action names the state that its author saw", () => {
  test.each(["TASK_RETRY", "TASK_RELEASE", "TASK_SUPERSEDE", "TASK_REVISE"])(
    "%s spares a newer lease, and is not put off by a heartbeat",
    async (key) => {
      const { server, create, lease, task } = await startWork();
      const task_id = await create();
      const act = ({ state_hash }) => send(server, key, { task_id, expected_state_hash: state_hash });
      const first = await lease();
      const seen = await task(task_id);
      await first.release();
      const second = await lease();
      expect(await act(seen)).toMatchObject({ error: "STALE" });
      const fresh = await task(task_id);
      expect(await second.heartbeat()).toMatchObject({ ok: true });
      expect(await act(fresh)).toMatchObject({ ok: true });
    },
  );

  test("a retry spares a new lease on a repair of a repair", async () => {
    const { server, create, lease, task } = await startWork();
    const id = await create();
    await (await lease()).fail(FAILURE);
    await (await lease()).fail(FAILURE);
    const { state_hash } = await task(id);
    const deep = await lease();
    expect(deep.task.depth).toBe(2);
    expect(await steer(server, id, "retry", { expected_state_hash: state_hash })).toMatchObject({
      error: "STALE",
    });
    expect(await deep.heartbeat()).toMatchObject({ ok: true });
  });

  test("superseding spares a dependent that came after the read", async () => {
    const { server, create, task } = await startWork();
    const id = await create();
    const act = ({ dependents_hash }) =>
      steer(server, id, "supersede", { unblock: true, expected_dependents: dependents_hash });
    const seen = await task(id);
    const later = await create({ depends_on: [id] });
    expect(await act(seen)).toMatchObject({ error: "STALE" });
    expect(await task(later)).toMatchObject({ depends_on: [id], ready: false });
    expect(await act(await task(id))).toMatchObject({ ok: true });
  });

  test("an edit of a token is refused after another edit, and not after a call", async () => {
    const server = await startServer();
    const agent = await mint(server, "read", { uses: 9 });
    const [{ id, terms_hash }] = (await server.result("TOKEN_LIST", {})).tokens;
    const edit = (fields) => send(server, "TOKEN_UPDATE", { id, expected_hash: terms_hash, ...fields });
    await agent.result("ECHO", "hi");
    expect(await edit({ scope: "row:ECHO" })).toMatchObject({ ok: true });
    expect(await edit({ scope: "act" })).toMatchObject({ error: "STALE" });
    expect((await server.result("TOKEN_LIST", {})).tokens).toMatchObject([{ scope: ["row:ECHO"] }]);
  });

  test("a removal spares a later machine of the same name", async () => {
    const server = await startServer();
    const { id } = await server.result("MACHINE_ADD", "laptop");
    const remove = () => send(server, "MACHINE_REMOVE", { name: "laptop", expected_id: id });
    expect(await remove()).toMatchObject({ ok: true });
    await server.result("MACHINE_ADD", "laptop");
    expect(await remove()).toMatchObject({ error: "STALE" });
    expect((await server.result("MACHINE_LIST", {})).machines).toMatchObject([{ name: "laptop" }]);
  });
});

test("only a task's author ends its lease, which keeps its attempts and repairs", async () => {
  const { server, create, lease } = await startWork();
  const task_id = await create({ acceptance: [wantsWord("yes")] });
  const held = await lease();
  await held.submit({ word: "no" });
  const stranger = await mint(server, "row:TASK_RELEASE");
  expect(await send(stranger, "TASK_RELEASE", { task_id })).toMatchObject({ error: "scope_mismatch" });
  const { task } = await server.result("TASK_RELEASE", { task_id });
  expect(task).toMatchObject({ state: "repair_required", attempts: 1 });
  expect(await held.heartbeat()).toMatchObject({ error: "lease_lost" });
  expect(await send(server, "TASK_RELEASE", { task_id })).toMatchObject({ error: "invalid" });
});

test("a dependent of superseded tasks is queued again once each has a successor or is waived", async () => {
  const { server, create, task } = await startWork();
  for (const task_id of ["a", "b", "next"]) await create({ task_id });
  await create({ task_id: "last", depends_on: ["a", "b"] });
  await steer(server, "a", "supersede", { reason: "Wrong." });
  await steer(server, "b", "supersede");
  expect(await steer(server, "b", "supersede")).toMatchObject({ error: "invalid" });
  await steer(server, "b", "supersede", { unblock: true });
  expect(await task("last")).toMatchObject({
    state: "needs_owner",
    reason: expect.stringContaining("on a,"),
  });
  await steer(server, "a", "supersede", { by: "next" });
  expect(await task("last")).toMatchObject({ state: "open", reason: null, depends_on: ["next"] });
  expect(await task("a")).toMatchObject({ reason: "Wrong.", superseded_by: "next" });
  expect(await steer(server, "a", "supersede", { by: "last" })).toMatchObject({ error: "invalid" });
});

test("a task's events tell refusals from acceptances after pruning too, and leave out heartbeats", async () => {
  const { server, create, lease } = await startWork();
  const task_id = await create({ acceptance: [wantsWord("yes")] });
  const first = await lease();
  await first.heartbeat();
  await first.submit({ word: "no" });
  await first.release();
  await steer(server, task_id, "retry");
  await (await lease()).submit({ word: "yes" });
  await server.result("AUDIT_PRUNE", { before: "2999-01-01T00:00:00Z" });
  const story = async (events) =>
    (await server.result("WORK_GET", { task_id, events })).events.map(
      ({ event, outcome }) => outcome ?? event,
    );
  expect((await story(50)).reverse().join(" ")).toBe(
    "created leased refused released repair_required retried leased accepted completed",
  );
  expect(await story(2)).toEqual(["completed", "accepted"]);
  const { receipts } = await server.result("RECEIPT_LIST", { key: "WORK_SUBMIT" });
  expect(receipts.map(({ refused }) => refused)).toEqual([undefined, true]);
  expect(await server.result("RECEIPT_GET", receipts[1].id)).toMatchObject({ state: "ok", refused: true });
});

test("the queued order is the one in which tasks are leased", async () => {
  const { server, create, lease } = await startWork();
  await create({ task_id: "old" });
  await create({ task_id: "blocked", priority: 0, depends_on: ["old"] });
  await create({ task_id: "urgent", priority: 1 });
  const first = await server.result("WORK_LIST", { queued: true, limit: 2 });
  const rest = await server.result("WORK_LIST", { queued: true, cursor: first.next });
  expect([...first.tasks, ...rest.tasks].map(({ task_id }) => task_id)).toEqual(["urgent", "old", "blocked"]);
  expect([(await lease()).id, (await lease()).id]).toEqual(["urgent", "old"]);
});

test("what ends with a token is each live token beneath it, and the leases that those hold", async () => {
  const { server, create, worker } = await startWork();
  await create();
  const child = await mint(worker, "pfx:WORK_", { name: "child" });
  await mint(child, "row:WORK_GET", { name: "grandchild" });
  await mint(await mint(worker, "pfx:WORK_", { name: "gone" }), "row:WORK_GET", { name: "gone too" });
  await server.result("TOKEN_REVOKE", "gone");
  await mint(server, "read", { name: "unrelated" });
  await leaseAs(child, { agent: "lease" });
  const { id } = await worker.result("TOKEN_SELF", {});
  const { tokens } = await server.result("TOKEN_LIST", { ends_with: id });
  expect(tokens.map(({ name }) => name).sort()).toEqual(["child", "grandchild", "lease"]);
});
