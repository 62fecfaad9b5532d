import { describe, expect, test } from "vitest";
import { flowRow, startFlows } from "../support/flows.js";
import { connectMcp } from "../support/mcp.js";
import { onWorkerd } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

async function startShop(answer) {
  const { server, http, run } = await startFlows();
  const upstream = await startUpstream(answer);
  await server.setSecret("KEY", "the-owners-key");
  await http("ORDER", `POST ${upstream.url}/orders`, "none", "", { auth: "bearer:KEY" });
  const receiptOf = (id) => server.result("RECEIPT_GET", [id]);
  return { server, upstream, run, receiptOf };
}

test("a preview is marked as one everywhere, and is not counted as a call", async () => {
  const { server, upstream, receiptOf } = await startShop();
  const counted = async () => (await server.get("/api/work/audit/stats")).calls;
  const before = await counted();
  const { receipt, ...answer } = await server.dispatch({ key: "ORDER", shape: true });
  expect(answer).toMatchObject({ ok: true, ran: false, preview: true });
  expect(await server.dispatch({ replay: receipt })).toMatchObject({ ran: false, preview: true });
  expect(await counted()).toBe(before);
  expect(await receiptOf(receipt)).toMatchObject({ preview: true });
  expect((await server.get("/api/receipts?key=ORDER")).receipts).toMatchObject([
    { preview: true },
    { preview: true },
  ]);
  expect(await server.get(`/api/receipts/${receipt}/verify`)).toMatchObject({ preview: true });
  expect((await server.get("/metrics")).http.text).not.toContain("ORDER");
  expect(upstream.requests).toEqual([]);
});

test("a failed write shows its replays and repairs, each with its state", async () => {
  const statuses = [500, 500, 200, 200];
  const { server, receiptOf } = await startShop((_, response) =>
    response.writeHead(statuses.shift()).end("{}"),
  );
  const first = (await server.dispatch({ key: "ORDER" })).receipt;
  const failed = (await server.dispatch({ replay: first })).receipt;
  const replay = (await server.dispatch({ replay: first })).receipt;
  const repair = (await server.dispatch({ key: "ORDER", repairs: first })).receipt;
  await server.dispatch({ key: "ORDER", repairs: first, shape: true });
  expect(await receiptOf(first)).toMatchObject({
    replayed_by: [failed, replay],
    repaired_by: [repair],
    linked_states: { [failed]: "failed", [replay]: "ok", [repair]: "ok" },
  });
  expect(await receiptOf(replay)).toMatchObject({ replay_of: first, linked_states: { [first]: "failed" } });
});

describe("the owner's replay of a token's call", () => {
  test("uses the token's account, unless the owner says otherwise", async () => {
    const { server, upstream, receiptOf } = await startShop();
    await server.setSecret("THEIRS", "the-tokens-key");
    const token = await mint(server, "row:ORDER", { vault: { KEY: "THEIRS" } });
    const { receipt } = await token.dispatch({ key: "ORDER" });
    const again = await server.dispatch({ replay: receipt });
    await server.dispatch({ replay: receipt, as_owner: true });
    expect(upstream.requests.map(({ headers }) => headers.authorization)).toEqual(
      ["the-tokens-key", "the-tokens-key", "the-owners-key"].map((key) => `Bearer ${key}`),
    );
    expect(await receiptOf(again.receipt)).toMatchObject({ actor: token.id, replayer: "owner" });
  });

  test("reaches no more than the token does", async () => {
    const { server, upstream } = await startShop();
    const token = await mint(server, "read");
    const { receipt } = await token.dispatch({ key: "ORDER" });
    expect(await server.dispatch({ replay: receipt })).toMatchObject({
      error: "scope_mismatch",
      fix: expect.stringContaining("as_owner"),
    });
    expect(await token.dispatch({ replay: receipt, as_owner: true })).toMatchObject({
      error: "scope_mismatch",
    });
    await server.result("TOKEN_REVOKE", [token.id]);
    expect(await server.dispatch({ replay: receipt })).toMatchObject({ error: "revoked" });
    expect(upstream.requests).toEqual([]);
  });
});

test.for(["ORDER", "INNER"])("a waiting flow is denied once %s, beneath it, has been edited", async (key) => {
  const { server, upstream, receiptOf } = await startShop();
  await server.putRow(flowRow("INNER", "ORDER:"));
  await server.putRow(flowRow("OUTER", "INNER:"));
  const token = await mint(server, "row:OUTER", { approve: "write" });
  const kept = await token.dispatch({ key: "OUTER" });
  expect(await server.result("RECEIPT_APPROVE", [kept.receipt])).toMatchObject({ state: "ok" });
  const held = await token.dispatch({ key: "OUTER" });
  const { hash } = await server.get(`/api/directory/${key}`);
  await server.result("DIR_PATCH", { key, expected_hash: hash, timeout_ms: 1234 });
  expect(await server.result("RECEIPT_APPROVE", [held.receipt])).toMatchObject({ state: "denied" });
  expect((await receiptOf(held.receipt)).result).toMatchObject({ error: "STALE", ran: false });
  expect(upstream.requests).toHaveLength(1);
});

test("response headers reach receipts, repeats and models", async () => {
  const { server, receiptOf } = await startShop((_, response) =>
    response.writeHead(201, { location: "/orders/7" }).end(),
  );
  const headers = { location: expect.stringContaining("/orders/7") };
  const send = () => server.dispatch({ key: "ORDER" }, { "idempotency-key": "once" });
  expect(await receiptOf((await send()).receipt)).toMatchObject({ headers, args: {} });
  expect(await send()).toMatchObject({ headers, repeated: true });
  const { content } = await (await connectMcp(server)).callTool({
    name: "DISPATCH",
    arguments: { key: "ORDER" },
  });
  expect(content.at(-1).text).toMatch(/location: .*\/orders\/7/);
});

describe("a flow's value is refused where no escaping would keep it from being code", () => {
  test.for([
    ["LOCAL_EXEC: sh -c 'echo $1'", "a; echo b"],
    ['LOCAL_EXEC: true; eval echo "$1"', "$(echo b)"],
    ["LOCAL_EXEC: echo $$(( $1 + 1 ))", "a[$(echo b)]"],
    ["LOCAL_EXEC: node -e 'console.log(\"$1\")'", '"+process.pid+"'],
    ['LOCAL_EXEC: /bin/sh -c -- "echo $1"', "a; echo b"],
    ['LOCAL_EXEC: "sh" -c "echo $1"', "a; echo b"],
    ['LOCAL_EXEC: echo "echo $1" | sh', "a; echo b"],
    [`LOCAL_EXEC: awk 'BEGIN { print "$1" }'`, 'a"; print "b'],
    ["LOCAL_EXEC: true && let n=$1", "a[$(echo b)]"],
    ["D1_QUERY: select E'$1'", "\\' union select 1 --"],
    ["D1_QUERY: select $$q$$$1$$q$$", "$q$ union select $q$"],
    ["D1_QUERY: select 1 as [$1]", "a], 2 as [b"],
  ])("%s", async ([steps, value]) => {
    const { run } = await startFlows({ allowExec: !onWorkerd });
    expect(await run(steps, [value], "$1 = value")).toMatchObject({ error: "bad_arguments", ran: false });
  });

  test("and is passed where it is plain, or an argument of its own", async () => {
    const { run } = await startFlows({ allowExec: true });
    const said = async (steps, value) => (await run(steps, [value], "$1 = value")).result;
    expect(await said("LOCAL_EXEC: sh -c 'echo $1'", "a/b.txt")).toBe("a/b.txt\n");
    expect(await said(`LOCAL_EXEC: sh -c 'echo "$$0"' $1`, "a; b")).toBe("a; b\n");
    expect(await said("LOCAL_EXEC: echo let me watch $1", "a; b")).toBe("let me watch a; b\n");
    expect(await said("LOCAL_EXEC: echo push -c $1 | cat", "a; b")).toBe("push -c a; b\n");
  });
});
