import { expect, test, vi } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { connectMcp } from "../support/mcp.js";
import { block, secondNode, startServer } from "../support/server.js";
import { onWorkerd } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

async function setUp(limits = { approve: "write" }, settings = {}) {
  const [server, upstream] = [
    await startServer(settings),
    await startUpstream(({ body }) => ({ paid: body })),
  ];
  await server.setSecret("KEY", "the-secret-value");
  const row = {
    type: "http",
    auth: "bearer:KEY",
    content: block({ ARGS: "$1 = amount (integer)" }, '{"amount": $1}'),
  };
  const pay = await server.putRow({ ...row, key: "PAY", target: `POST ${upstream.url}/pay` });
  await server.putRow({ ...row, key: "WIPE", target: `DELETE ${upstream.url}/all` });
  const agent = await mint(server, "act row:VAULT_SET", limits);
  let amount = 9007199254741001n;
  const ask = async () => (await agent.dispatch({ key: "PAY", body: String(amount++) })).receipt;
  const decide = (id, decision, by = server, body = undefined) =>
    by.request("POST", `/api/receipts/${id}/${decision}`, body);
  return { server, upstream, agent, pay, ask, decide, read: (id) => agent.get(`/api/receipts/${id}`) };
}

test("a held call shows its exact request, runs once however often it is approved, and its maker reads the outcome", async () => {
  const { server, upstream, agent, decide, read } = await setUp({ approve: "write", uses: 1, rate: 1 });
  const held = await agent.dispatch({ key: "PAY", body: "9007199254741001" });
  expect([held.http.status, held.error, held.ran]).toEqual([202, "approval_required", false]);
  const { receipt: id } = held;
  expect(await server.get(`/api/receipts/${id}`)).toMatchObject({
    state: "pending",
    request: {
      method: "POST",
      url: `${upstream.url}/pay`,
      headers: { authorization: "Bearer $KEY" },
      body: { amount: 9007199254741001n },
    },
  });
  expect((await server.get("/api/receipts?outcome=pending")).receipts).toMatchObject([
    { id, actor: agent.id },
  ]);
  expect(upstream.requests).toEqual([]);

  const other = await secondNode(server);
  const decisions = await Promise.all(
    Array.from({ length: 10 }, (_, index) => decide(id, "approve", index % 2 ? server : other)),
  );
  expect(decisions.map(({ state, error }) => error ?? state).sort()).toEqual([
    ...Array(9).fill("invalid"),
    "ok",
  ]);
  expect(upstream.requests.map(({ body }) => body)).toEqual(['{"amount":9007199254741001}']);
  expect(await read(id)).toMatchObject({
    state: "ok",
    actor: agent.id,
    result: { paid: '{"amount":9007199254741001}' },
  });
  expect(
    (await verifiedChain(server))
      .filter(({ receipt }) => receipt === id)
      .map(({ state, actor, action }) => [state, actor, action]),
  ).toEqual([
    ["pending", agent.id, "call"],
    ["running", "owner", "approve"],
    ["ok", agent.id, "call"],
  ]);
  expect((await agent.get("/api/tokens/self")).uses_left).toBe(0);
});

test("what is held depends on the effect, at every door, and a child cannot shed it", async () => {
  const { server, upstream, agent } = await setUp({ approve: "destructive" });
  const child = await mint(agent, "act");
  expect([
    (await child.dispatch({ key: "ECHO", body: "x" })).ok,
    (await child.dispatch({ key: "PAY", body: "1" })).ok,
  ]).toEqual([true, true]);
  const mcp = await connectMcp(server, { headers: child.headers });
  const answers = [
    await child.dispatch({ key: "DISPATCH", body: "WIPE|1" }),
    (await child.dispatch({ emit: "[WIPE]1[/WIPE]" })).runs[0],
    JSON.parse((await mcp.callTool({ name: "WIPE", arguments: { amount: 1 } })).content[0].text),
  ];
  expect(answers.map(({ error }) => error)).toEqual(Array(3).fill("approval_required"));
  expect((await child.dispatch({ key: "DIR_TEST", args: ["WIPE", [1], true] })).error).toBe("scope_mismatch");
  expect(upstream.requests.map(({ url }) => url)).toEqual(["/pay"]);
});

test("a denied call never runs, and its maker learns why", async () => {
  const { upstream, ask, decide, read } = await setUp();
  const id = await ask();
  expect(await decide(id, "deny", undefined, { reason: "Too much." })).toMatchObject({ state: "denied" });
  expect(await decide(id, "approve")).toMatchObject({ error: "invalid", state: "denied" });
  expect(await read(id)).toMatchObject({ state: "denied", result: { reason: "Too much." } });
  expect(upstream.requests).toEqual([]);
});

test("an approval is void if the row has changed or the token has died", async () => {
  const { server, upstream, agent, pay, ask, decide } = await setUp({ approve: "write", uses: 1 });
  const beforeChange = await ask();
  await server.request("PATCH", "/api/directory/PAY", {
    expected_hash: pay.hash,
    target: `POST ${upstream.url}/elsewhere`,
  });
  expect(await decide(beforeChange, "approve")).toMatchObject({
    state: "denied",
    failure: { error: "STALE" },
  });
  const [lastUse, overSpent, revoked] = [await ask(), await ask(), await ask()];
  await decide(lastUse, "approve");
  expect(await decide(overSpent, "approve")).toMatchObject({
    state: "denied",
    failure: { error: "token_exhausted" },
  });
  await server.request("DELETE", `/api/tokens/${agent.id}`);
  expect(await decide(revoked, "approve")).toMatchObject({ state: "denied", failure: { error: "revoked" } });
  expect(upstream.requests).toHaveLength(1);
});

test("a pending call outlives a restart, and then expires on the chain", async () => {
  const { server, upstream, ask, decide } = await setUp();
  const [kept, lapsed] = [await ask(), await ask()];
  const endOf = async (node) => (await verifiedChain(node)).findLast(({ receipt }) => receipt === lapsed);
  await server.close();
  const restarted = await startServer(server.storage);
  expect(await decide(kept, "approve", restarted)).toMatchObject({ state: "ok" });
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3601_000 });
  try {
    expect(await decide(lapsed, "approve", restarted)).toMatchObject({ error: "invalid", state: "expired" });
    await restarted.close();
    const later = await startServer(server.storage);
    // Node does its chores as it closes too, and a Worker is given no notice.
    if (onWorkerd)
      await expect.poll(() => endOf(later), { timeout: 20_000 }).toMatchObject({ state: "expired" });
    await later.close();
  } finally {
    vi.useRealTimers();
  }
  expect(await endOf(await startServer(server.storage))).toMatchObject({
    receipt: lapsed,
    state: "expired",
    actor: "server",
  });
  expect(upstream.requests).toHaveLength(1);
});

test("a token may decide only what it could do unasked, and secret arguments are never held", async () => {
  const { server, agent, ask, decide } = await setUp();
  const id = await ask();
  const deciders = "rows:RECEIPT_APPROVE,RECEIPT_DENY";
  for (const unfit of [
    agent,
    await mint(server, deciders),
    await mint(server, `act ${deciders}`, { approve: "write" }),
  ]) {
    expect((await decide(id, "approve", unfit)).ok).toBe(false);
  }
  const decider = await mint(server, `row:PAY ${deciders}`);
  expect((await decider.get(`/api/receipts/${id}`)).request.method).toBe("POST");
  expect(await decide(id, "approve", decider)).toMatchObject({ state: "ok" });
  expect((await decider.get(`/api/receipts/${id}`)).error).toBe("not_found");
  expect(await agent.dispatch({ key: "VAULT_SET", body: "NAME|value" })).toMatchObject({
    error: "scope_mismatch",
  });
});
