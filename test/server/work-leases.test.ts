import { expect, test, vi } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { commandPlace } from "../support/machine.js";
import { connectMcp } from "../support/mcp.js";
import { secondNode } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { leaseAs, PASSES, startWork, wantsWord } from "../support/work.js";

/** Runs with the clock moved on. */
async function later(seconds, work) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + seconds * 1000 });
  try {
    return await work();
  } finally {
    vi.useRealTimers();
  }
}

test("the server chooses: by priority, then by age, and never before a task's dependencies", async () => {
  const { create, lease, worker } = await startWork();
  await create({ task_id: "old" });
  await create({ task_id: "new" });
  await create({ task_id: "blocked", priority: 1, depends_on: ["new"] });
  await create({ task_id: "urgent", priority: 2 });
  expect(await worker.request("POST", "/api/work/lease", { task_id: "new" })).toMatchObject({
    error: "bad_arguments",
    argument: "task_id",
  });
  const leases = [await lease(), await lease(), await lease()];
  expect(leases.map(({ id }) => id)).toEqual(["urgent", "old", "new"]);
  expect(await lease()).toMatchObject({ task: null, others_working: true });
  expect(await leases[2].submit()).toMatchObject({ accepted: true, state: "completed", failure_task: null });
  expect((await lease()).id).toBe("blocked");
});

test("of twenty simultaneous leases on two servers, exactly one wins", async () => {
  const { server, create } = await startWork();
  const servers = [server, await secondNode(server)];
  await create({});
  const leases = await Promise.all(Array.from({ length: 20 }, (_, index) => leaseAs(servers[index % 2])));
  expect(leases.filter(({ task }) => task)).toHaveLength(1);
});

test("a lease lasts as long as its heartbeats, and once it has expired its holder can do nothing", async () => {
  const { create, lease, task } = await startWork();
  const id = await create({ capabilities: ["ECHO"] });
  const first = await lease({ ttl: 100 });
  expect((await later(90, () => first.heartbeat())).lease_expires_at > first.lease_expires_at).toBe(true);
  expect((await later(150, () => first.client.dispatch({ key: "ECHO", body: "x" }))).ok).toBe(true);
  await later(200, async () => {
    expect(await first.submit()).toMatchObject({ error: "lease_lost", ran: false });
    const second = await lease();
    expect(second.id).toBe(id);
    for (const act of [first.submit, first.heartbeat, first.release])
      expect((await act()).http.status).toBe(409);
    expect((await first.client.dispatch({ key: "ECHO", body: "x" })).http.status).toBe(401);
    expect(await second.release()).toMatchObject({ state: "open" });
  });
  expect(await task(id)).toMatchObject({ state: "open", attempts: 0 });
});

test("a task whose leases keep expiring goes to the owner", async () => {
  const { create, lease, task } = await startWork();
  const id = await create({});
  for (let lapse = 0; lapse < 10; lapse++)
    expect((await later(lapse * 20, () => lease({ ttl: 10 }))).id).toBe(id);
  expect(await later(300, () => task(id))).toMatchObject({
    state: "needs_owner",
    reason: expect.stringContaining("expired"),
  });
});

test("a lease's token reaches its task's capabilities and nothing else, and ties their receipts to the task", async () => {
  const { server, worker, create, lease } = await startWork();
  const id = await create({ capabilities: ["echo", "pfx:WORK_", "rows:TASK_REVISE,TASK_CREATE"] });
  const other = await create({});
  const { client, submit } = await lease();
  const { receipt } = await client.dispatch({ key: "ECHO", body: "x" });
  expect((await server.get(`/api/receipts/${receipt}`)).task).toBe(id);
  for (const [key, args] of [
    ["HTTP_FETCH", []],
    ["WORK_LEASE", []],
    ["TASK_REVISE", { task_id: id, acceptance: [PASSES] }],
    ["TASK_CREATE", ["More.", [PASSES]]],
    ["AUDIT_LIST", {}],
    ["AUDIT_LIST", { task: other }],
  ]) {
    for (const caller of key === "WORK_LEASE" ? [client] : [client, worker])
      expect((await caller.dispatch({ key, args })).error, key).toBe("scope_mismatch");
  }
  expect(await client.get(`/api/work/task/${other}`)).toMatchObject({ error: "not_found" });
  expect(await client.request("POST", `/api/work/task/${other}/submit`)).toMatchObject({
    error: "lease_lost",
  });
  const { entries } = await client.get(`/api/work/audit?task=${id}`);
  expect(entries.map(({ subject }) => subject)).toEqual(
    expect.arrayContaining(["TASK_CREATE", "WORK_LEASE", "ECHO"]),
  );
  const child = await mint(client, "row:ECHO");
  await submit();
  for (const dead of [client, child])
    expect((await dead.dispatch({ key: "ECHO", body: "x" })).error).toBe("revoked");
});

test("revoking a worker ends its lease's token, and a token lends through a task only what it has", async () => {
  const { server, worker, create, tryCreate, lease, task, workspace } = await startWork();
  const planner = await mint(server, "rows:TASK_CREATE,TASK_REVISE,ECHO");
  for (const fields of [
    { capabilities: ["D1_QUERY"] },
    { acceptance: [{ command: "id" }], ...(await commandPlace(server, workspace)) },
    { acceptance: [{ call: "VAULT_LIST" }] },
  ]) {
    expect(await tryCreate(fields, planner)).toMatchObject({ error: "scope_mismatch" });
  }
  const planned = await create({ capabilities: ["act"] }, planner);
  const owners = await create({});
  expect(
    await planner.dispatch({ key: "TASK_REVISE", args: { task_id: owners, acceptance: [PASSES] } }),
  ).toMatchObject({ error: "scope_mismatch" });
  const { client, release } = await lease();
  expect([
    (await client.dispatch({ key: "ECHO", body: "x" })).ok,
    (await client.dispatch({ key: "STRIPE_BALANCE" })).error,
  ]).toEqual([true, "scope_mismatch"]);

  await release();
  await server.request("DELETE", `/api/tokens/${planner.id}`);
  const next = await lease();
  expect([next.id, (await task(planned)).state]).toEqual([owners, "needs_owner"]);
  await server.request("DELETE", `/api/tokens/${worker.id}`);
  expect((await next.client.get(`/api/work/task/${owners}`)).error).toBe("revoked");
  await expect.poll(async () => (await task(owners)).state, { timeout: 30_000 }).toBe("open");
  const retry = (body) => server.request("POST", `/api/work/task/${planned}/retry`, body);
  expect(await retry()).toMatchObject({ error: "invalid", fix: expect.stringContaining("adopt") });
  await retry({ adopt: true });
  expect((await leaseAs(server)).id).toBe(planned);
});

test("a task can be done by tag and over MCP", async () => {
  const { server, worker, create } = await startWork();
  await create({ acceptance: [wantsWord("a|b")] });
  const [{ result }] = (await worker.dispatch({ emit: "[WORK_LEASE]me|60[/WORK_LEASE]" })).runs;
  const mcp = await connectMcp(server, { headers: { authorization: `Bearer ${result.lease_token}` } });
  const { content } = await mcp.callTool({
    name: "WORK_SUBMIT",
    arguments: { task_id: result.task.task_id, evidence: { word: "a|b" } },
  });
  expect(JSON.parse(content[0].text)).toMatchObject({ accepted: true });
});

test("a client that has only the bootstrap answer and a token finishes a task", async () => {
  const { server, worker, create, task } = await startWork();
  const id = await create({
    objective: "Echo a greeting.",
    capabilities: ["ECHO"],
    evidence_required: ["receipt"],
  });
  const { base_url, steps, counts } = await (await fetch(`${server.url}/api/work/bootstrap`)).json();
  expect(counts).toMatchObject({ total: 1, ready: 1, completed: 0 });

  const known = {};
  const fill = (text) => text.replace(/\{([\w' ]+)\}/g, (blank, name) => known[name] ?? blank);
  async function follow(name, fields) {
    const { method, path, body, credential = worker.token } = steps.find((step) => step.name === name);
    const json = body && JSON.stringify({ ...JSON.parse(fill(JSON.stringify(body))), ...fields });
    return (
      await fetch(base_url + fill(path), {
        method,
        body: json,
        headers: { authorization: `Bearer ${fill(credential)}` },
      })
    ).json();
  }
  const leased = await follow("lease");
  Object.assign(known, leased, leased.task, { "a few words": leased.task.objective });
  known["the row's key"] = (await follow("find")).rows[0].key;
  const { receipt } = await follow("call", { args: ["hello"] });
  expect((await follow("heartbeat")).ok).toBe(true);
  await follow("submit", { evidence: { [known.evidence_required[0]]: receipt } });
  expect((await task(id)).state).toBe("completed");
});

test("fifty workers, some dying, drain a thousand dependent tasks, each exactly once", {
  tags: "stress",
  timeout: 600_000,
}, async () => {
  const { server } = await startWork();
  const servers = [server, await secondNode(server)];
  let seed = 7;
  const random = (below) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % below;
  };
  const tasks = Array.from({ length: 1000 }, (_, index) => ({
    task_id: `t${index}`,
    objective: `Task ${index}.`,
    priority: 1 + random(5),
    acceptance: [PASSES],
    depends_on: index < 50 ? [] : [`t${random(index)}`, `t${random(index)}`],
  }));
  await server.result("TASK_IMPORT", { tasks });

  const accepted = [];
  let deaths = 0;
  await Promise.all(
    Array.from({ length: 50 }, async (_, index) => {
      while (accepted.length < tasks.length) {
        const dies = deaths < 60 && random(10) === 0;
        const lease = await leaseAs(servers[index % 2], { agent: `w${index}`, ttl: dies ? 1 : 300 });
        if (!lease.task) await new Promise((resolve) => setTimeout(resolve, 200));
        else if (dies) deaths++;
        else if ((await lease.submit()).accepted) accepted.push(lease.id);
      }
    }),
  );
  expect([accepted.length, new Set(accepted).size, deaths >= 60]).toEqual([1000, 1000, true]);

  // The chain has every change of state, in the order in which they committed.
  const states = new Map(tasks.map(({ task_id }) => [task_id, "task_open"]));
  const FROM = { task_leased: "task_open", task_open: "task_leased", task_completed: "task_leased" };
  for (const { action, task } of (await verifiedChain(server)).filter(({ action }) => action in FROM)) {
    expect(states.get(task), `${task} before ${action}`).toBe(FROM[action]);
    for (const id of tasks[task.slice(1)].depends_on) expect(states.get(id)).toBe("task_completed");
    states.set(task, action);
  }
  expect(new Set(states.values())).toEqual(new Set(["task_completed"]));
  expect(await server.result("D1_QUERY", "SELECT state, COUNT(*) AS n FROM tasks GROUP BY state")).toEqual([
    { state: "completed", n: 1000 },
  ]);
});
