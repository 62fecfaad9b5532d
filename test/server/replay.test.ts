import { createPublicKey, verify } from "node:crypto";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { logStream } from "../../src/hosts/node/log-stream.js";
import { verifiedChain } from "../support/chain.js";
import { block, secondNode, startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

async function setUp(handler) {
  const [server, upstream] = [await startServer(), await startUpstream(handler)];
  const row = await server.putRow({
    key: "PAY",
    type: "http",
    target: `POST ${upstream.url}/$1`,
    content: block({ ARGS: "$1 = amount (integer)" }),
  });
  return { server, upstream, row };
}

test("a replay runs again, and says whether the row and the result changed", async () => {
  let price = 1;
  const { server, upstream, row } = await setUp(() => ({ price }));
  const { receipt } = await server.dispatch({ key: "PAY", body: "9007199254741001", select: "price" });
  const same = await server.dispatch({ replay: receipt });
  expect(same).toMatchObject({
    key: "PAY",
    result: { price: 1 },
    replay_of: receipt,
    row_changed: false,
    result_changed: false,
  });
  expect(await server.get(`/api/receipts/${same.receipt}`)).toMatchObject({ key: "PAY", replay_of: receipt });
  price = 2;
  await server.request("PATCH", "/api/directory/PAY", { expected_hash: row.hash, timeout_ms: 5000 });
  expect(await server.dispatch({ replay: receipt, select: "price" })).toMatchObject({
    result: 2,
    row_changed: true,
    result_changed: true,
  });
  expect(upstream.requests.map(({ url }) => url)).toEqual(Array(3).fill("/9007199254741001"));
});

test("a call with secrets cannot be replayed, and one that only showed its request only shows it again", async () => {
  const { server, upstream } = await setUp();
  for (const { receipt } of [await server.setSecret("NAME", "value"), (await mint(server, "act")).minted]) {
    expect(await server.dispatch({ replay: receipt })).toMatchObject({ error: "invalid", ran: false });
  }
  const shown = await server.dispatch({ key: "PAY", body: "1", shape: true });
  expect(await server.dispatch({ replay: shown.receipt })).toMatchObject({
    ran: false,
    result: shown.result,
  });
  expect(upstream.requests).toEqual([]);
});

test("a repair is linked to its failure both ways", async () => {
  const { server } = await setUp();
  const failed = await server.dispatch({ key: "PAY", body: "ten" });
  const fixed = await server.dispatch({ key: "DISPATCH", body: "PAY|10", repairs: failed.receipt });
  expect(await server.get(`/api/receipts/${failed.receipt}`)).toMatchObject({
    state: "failed",
    repaired_by: [fixed.receipt],
  });
  expect(await server.get(`/api/receipts/${fixed.receipt}`)).toMatchObject({
    key: "PAY",
    state: "ok",
    repairs: failed.receipt,
  });
});

test("anyone can get the server's signed word for a receipt, and no payload", async () => {
  const server = await startServer({ publicUrl: "https://grammar.example" });
  const { receipt } = await server.dispatch({ key: "ECHO", body: "private words" });
  const answer = await server.keyless.get(`/api/receipts/${receipt}/verify`);
  const { ok: _ok, signature, ...signed } = answer;
  const { hash, at } = (await verifiedChain(server)).at(-1);
  expect(signed).toMatchObject({ id: receipt, key: "ECHO", state: "ok", at, entry_hash: hash });
  expect(answer.http.text).not.toContain("private");
  const key = createPublicKey({
    format: "jwk",
    key: { kty: "OKP", crv: "Ed25519", x: Buffer.from(signed.public_key, "hex").toString("base64url") },
  });
  const holds = (statement) =>
    verify(
      null,
      Buffer.from(JSON.stringify(statement, Object.keys(statement).sort())),
      key,
      Buffer.from(signature, "hex"),
    );
  expect([holds(signed), holds({ ...signed, state: "failed" })]).toEqual([true, false]);
  expect((await server.keyless.get("/api/receipts/inv_none/verify")).http.status).toBe(404);
});

test("history is filtered by key, actor, outcome, time and text, and paged", async () => {
  const server = await startServer();
  const agent = await mint(server, "row:ECHO");
  const needle = (await agent.dispatch({ key: "ECHO", body: 'A "Needle" at 100%' })).receipt;
  const denied = (await agent.dispatch({ key: "VAULT_LIST" })).receipt;
  await Promise.all(
    Array.from({ length: 250 }, (_, index) => server.dispatch({ key: "ECHO", body: `hay ${index} 1000` })),
  );
  const ids = async (query) =>
    (await server.get(`/api/receipts?${new URLSearchParams(query)}`)).receipts.map(({ id }) => id);
  expect(await ids({ actor: agent.id })).toEqual([denied, needle]);
  expect(await ids({ outcome: "denied" })).toEqual([denied]);
  expect(await ids({ actor: agent.id, key: "echo", since: "2020-01-01" })).toEqual([needle]);
  expect([await ids({ until: "2020-01-01" }), await ids({ task: "none" })]).toEqual([[], []]);
  expect([await ids({ q: '"needle"' }), await ids({ q: "100%" })]).toEqual([[needle], [needle]]);
  const found = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await server.get(`/api/receipts?q=hay&limit=120&cursor=${cursor}`);
    found.push(...page.receipts.map(({ id }) => id));
    cursor = page.next;
  }
  expect([found.length, new Set(found).size]).toEqual([250, 250]);
  expect(await server.get("/api/receipts?since=yesterday")).toMatchObject({
    error: "bad_arguments",
    argument: "since",
  });
});

describe("Idempotency-Key", () => {
  const keyed = { "idempotency-key": "order-1" };
  const PAY = { key: "PAY", body: "10" };

  test("twenty concurrent repeats on two servers run once and spend one use", async () => {
    const { server, upstream } = await setUp(
      () => new Promise((resolve) => setTimeout(resolve, 100, { paid: true })),
    );
    const servers = [server, await secondNode(server)];
    const agent = await mint(server, "act", { uses: 1 });
    const answers = await Promise.all(
      Array.from({ length: 20 }, (_, index) =>
        servers[index % 2].keyless.dispatch(PAY, { ...keyed, ...agent.headers }),
      ),
    );
    expect(upstream.requests).toHaveLength(1);
    expect(answers).toMatchObject(
      answers.map(() => ({ ok: true, result: { paid: true }, receipt: answers[0].receipt })),
    );
    expect(answers.filter(({ repeated }) => repeated)).toHaveLength(19);
  });

  test("the same key with other arguments is refused, and each caller's keys are its own", async () => {
    const { server, upstream } = await setUp();
    await server.dispatch(PAY, keyed);
    for (const other of [
      { ...PAY, body: "11" },
      { key: "ECHO", body: "10" },
      { emit: "[PAY]10[/PAY][PAY]12[/PAY]" },
    ]) {
      const answer = await server.dispatch(other, keyed);
      expect([answer.http.status, answer.ran]).toEqual([422, false]);
    }
    expect(await (await mint(server, "act")).dispatch(PAY, keyed)).not.toHaveProperty("repeated");
    expect(upstream.requests).toHaveLength(2);
  });

  test("a failure that ran is repeated, and one that did not gives the key back", async () => {
    const { server, upstream } = await setUp((_request, response) => response.writeHead(500).end());
    expect(await server.dispatch({ ...PAY, body: "ten" }, keyed)).toMatchObject({ error: "bad_arguments" });
    const failed = await server.dispatch(PAY, keyed);
    expect(await server.dispatch(PAY, keyed)).toEqual({ ...failed, error: "upstream_error", repeated: true });
    expect(upstream.requests).toHaveLength(1);
  });

  test("a text keeps its key though its first tag did not run", async () => {
    const { server, upstream } = await setUp();
    await server.dispatch({ emit: "[NOPE][/NOPE][PAY]1[/PAY]" }, keyed);
    expect(await server.dispatch({ emit: "[PAY]1[/PAY]" }, keyed)).toMatchObject({ error: "invalid" });
    expect(upstream.requests).toHaveLength(1);
  });

  test("a call whose end could not be recorded reads interrupted once the database is back", async () => {
    const logged = vi.spyOn(logStream, "write").mockImplementation(() => {});
    const rename = (from, to) => runSql(server.storage, `alter table ${from} rename to ${to}`);
    const { server, upstream } = await setUp(() => rename("payloads", "away").then(() => ({ paid: true })));
    expect(await server.dispatch(PAY, keyed)).toMatchObject({ error: "unavailable", ran: true });
    await rename("away", "payloads");
    expect(await server.dispatch(PAY, keyed)).toMatchObject({
      state: "interrupted",
      ran: true,
      repeated: true,
    });
    expect(upstream.requests).toHaveLength(1);
    logged.mockRestore();
  });

  test("it covers tags, REST writes and calls that wait for approval", async () => {
    const { server, upstream } = await setUp();
    const twice = async (send) => [await send(), await send()];
    await twice(() => server.dispatch({ emit: "[PAY]1[/PAY][PAY]1[/PAY]" }, keyed));
    const row = { type: "fn", target: "echo", content: block({}) };
    const [put, again] = await twice(() =>
      server.request("PUT", "/api/directory/NEW", row, { "idempotency-key": "put" }),
    );
    expect(again).toEqual(put);
    const agent = await mint(server, "act", { approve: "write" });
    const [held, heldAgain] = await twice(() => agent.dispatch(PAY, keyed));
    expect(heldAgain).toMatchObject({ error: "approval_required", receipt: held.receipt });
    await server.request("POST", `/api/receipts/${held.receipt}/approve`);
    expect(await agent.dispatch(PAY, keyed)).toMatchObject({ ok: true, receipt: held.receipt });
    expect(upstream.requests.map(({ url }) => url)).toEqual(["/1", "/1", "/10"]);
  });

  test("a key claimed by a server that died before it started anything is free, and keys last a day", async () => {
    const { server, upstream } = await setUp();
    await server.dispatch(PAY, keyed);
    await runSql(server.storage, "update idempotency_keys set receipt = 'inv_never', node = 'node_gone'");
    await server.dispatch(PAY, keyed);
    expect(upstream.requests).toHaveLength(2);
    await server.close();
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 25 * 3600_000 });
    onTestFinished(() => vi.useRealTimers());
    await startServer(server.storage);
    await expect
      .poll(() => runSql(server.storage, "select * from idempotency_keys"), { timeout: 30_000 })
      .toEqual([]);
  });
});
