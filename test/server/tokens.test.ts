import { expect, test, vi } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { runCli } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { connectMcp } from "../support/mcp.js";
import { block, secondNode, startServer } from "../support/server.js";
import { onWorkerd, runSql } from "../support/storage.js";
import { storedText } from "../support/stored-text.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";
import { callWrapper } from "../support/workerd/running.js";

const ECHO = { key: "ECHO", body: "hi" };
const say = (key, fields) => ({
  key,
  type: "fn",
  target: "echo",
  content: block({ WHAT: "Feed the llamas.", ARGS: "$1 = text" }),
  ...fields,
});

test("a token is shown once, stored as a hash, and explains itself", async () => {
  const server = await startServer();
  const agent = await mint(server, "ROW:echo  rows:a, b pfx:zoo_", { name: "agent", uses: 2, ttl: 60 });
  await agent.dispatch(ECHO);
  const self = await agent.get("/api/tokens/self");
  expect(self).toMatchObject({
    id: agent.id,
    name: "agent",
    scope: ["row:ECHO", "rows:A,B", "pfx:ZOO_"],
    uses_left: 1,
    state: "active",
    rows: ["ECHO"],
  });
  expect(agent.minted.warnings).toHaveLength(2);
  const shown = [
    self,
    await server.get("/api/tokens"),
    await server.get(`/api/receipts/${agent.minted.receipt}`),
  ];
  expect(shown.map(({ http }) => http.text).join() + (await storedText(server.storage))).not.toContain(
    agent.token,
  );
  for (const scope of ["", [], "admin", "row:", "pfx:", "row:A B!", "article:No_Slug", 7]) {
    expect(await server.request("POST", "/api/tokens", { scope }), JSON.stringify(scope)).toMatchObject({
      error: "bad_arguments",
      argument: "scope",
    });
  }
});

test("a token goes as Bearer or in the body, and wins over an owner key beside it", async () => {
  const server = await startServer();
  const agent = await mint(server, "row:ECHO");
  const inBody = await server.keyless.dispatch({ ...ECHO, capability_token: agent.token });
  expect(await server.get(`/api/receipts/${inBody.receipt}`)).toMatchObject({ actor: agent.id, state: "ok" });
  expect(await server.dispatch({ key: "VAULT_LIST", capability_token: agent.token })).toMatchObject({
    error: "scope_mismatch",
  });
  expect(await server.dispatch({ key: "VAULT_LIST" }, agent.headers)).toMatchObject({
    error: "scope_mismatch",
  });
  expect(await server.keyless.dispatch(ECHO, { "x-terminal-key": agent.token })).toMatchObject({
    error: "unauthorized",
    message: expect.stringContaining("Bearer"),
  });
  expect(await server.keyless.dispatch({ ...ECHO, capability_token: server.ownerKey })).toMatchObject({
    error: "unauthorized",
  });
  expect(await server.request("POST", `/api/tokens?share=${agent.token}`, { scope: "act" })).toMatchObject({
    error: "unauthorized",
  });
  expect(await storedText(server.storage)).not.toContain(agent.token);
});

test("uses are exact under concurrency, across two servers and a family of tokens", async () => {
  const first = await startServer();
  const second = await secondNode(first);
  const parent = await mint(first, "act", { uses: 10 });
  const family = [parent, await mint(parent, "row:ECHO"), await mint(parent, "read", { uses: 100 })];
  // None of these spends a use.
  for (const call of [
    { key: "DIR_SEARCH", body: "echo" },
    { key: "ECHO" },
    { ...ECHO, shape: true },
    { key: "D1_QUERY" },
  ])
    await parent.dispatch(call);
  const answers = await Promise.all(
    Array.from({ length: 60 }, (_, index) =>
      [first, second][index % 2].keyless.dispatch(
        index % 4 ? ECHO : { key: "DISPATCH", body: "ECHO|hi" },
        family[index % 3].headers,
      ),
    ),
  );
  expect(answers.filter(({ ok }) => ok)).toHaveLength(10);
  expect(
    new Set(answers.filter(({ ok }) => !ok).map(({ http, error }) => `${http.status} ${error}`)),
  ).toEqual(new Set(["429 token_exhausted"]));
  expect(await family[2].get("/api/tokens/self")).toMatchObject({ state: "exhausted", uses_left: 0 });
  await verifiedChain(first);
});

test("a token expires, and no child outlives its parent", async () => {
  const server = await startServer();
  const parent = await mint(server, "act", { ttl: 100 });
  const child = await mint(parent, "act", { ttl: 10_000 });
  expect(child.minted.expires_at).toBe(parent.minted.expires_at);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 101_000 });
  const answer = await child.dispatch(ECHO).finally(() => vi.useRealTimers());
  expect([answer.http.status, answer.error]).toEqual([401, "token_expired"]);
});

test("a rate holds for a token and its children together", async () => {
  const server = await startServer();
  const parent = await mint(server, "act", { rate: 3 });
  const child = await mint(parent, "act", { rate: 100 });
  const answers = [];
  for (const caller of [parent, child, child, child, parent]) answers.push(await caller.dispatch(ECHO));
  expect(answers.map(({ error }) => error)).toEqual([
    undefined,
    undefined,
    undefined,
    "rate_limited",
    "rate_limited",
  ]);
  expect(Number(answers[3].http.headers.get("retry-after"))).toBeGreaterThan(0);
  if (onWorkerd) await callWrapper(server.url, "elapse", 60_000);
  else vi.spyOn(performance, "now").mockReturnValue(performance.now() + 60_000);
  expect(await child.dispatch(ECHO).finally(() => vi.restoreAllMocks())).toMatchObject({ ok: true });
});

test("revocation cascades and holds at once: on another server, in an MCP session, and between two tags", async () => {
  const server = await startServer();
  const other = await secondNode(server);
  const [parent, stranger] = [await mint(server, "act"), await mint(server, "act")];
  const child = await mint(parent, "act");
  const grandchild = await mint(child, "act");
  for (const notAbove of [stranger, child])
    expect(await notAbove.request("DELETE", `/api/tokens/${parent.id}`)).toMatchObject({
      error: "not_found",
    });
  expect((await parent.get("/api/tokens")).tokens.map(({ id }) => id).sort()).toEqual(
    [child.id, grandchild.id].sort(),
  );
  const mcp = await connectMcp(other, { headers: grandchild.headers });
  const upstream = await startUpstream(() => server.request("DELETE", `/api/tokens/${parent.id}`));
  await server.putRow({ key: "REVOKER", type: "http", target: `GET ${upstream.url}/`, content: block({}) });

  const { runs } = await other.keyless.dispatch(
    { emit: "[REVOKER][/REVOKER] [ECHO]late[/ECHO]" },
    grandchild.headers,
  );
  expect(runs.map(({ error }) => error)).toEqual([undefined, "revoked"]);
  await expect(mcp.listTools()).rejects.toThrow();
  const refused = await child.dispatch(ECHO);
  expect([refused.http.status, refused.error]).toEqual([401, "revoked"]);
  expect(await server.get(`/api/receipts/${refused.receipt}`)).toMatchObject({
    actor: child.id,
    state: "denied",
  });
  expect((await stranger.dispatch(ECHO)).ok).toBe(true);
});

test("lists, search, suggestions, tools, counts and receipts show a token only what it may reach", async () => {
  const server = await startServer();
  await server.request("POST", "/api/directory", {
    rows: [
      say("ZOO_OPEN", { provider: "zoo" }),
      say("ZOO_HIDDEN", { sensitive: true, tier: "core", provider: "hidden" }),
    ],
  });
  const ownersCall = await server.dispatch({ key: "ZOO_HIDDEN", body: "hidden words" });
  const agent = await mint(server, "pfx:ZOO_");
  const mcp = await connectMcp(server, { headers: agent.headers, query: "all=1" });
  const own = await agent.dispatch({ key: "ZOO_OPEN", body: "x" });
  const views = [
    (await agent.get("/api/directory?brief=1")).rows,
    (await agent.get("/api/directory/search?q=llamas")).rows,
    (await agent.get("/api/receipts")).receipts,
    (await agent.get("/api/grammar")).providers,
    (await agent.dispatch({ key: "ZOO_HIDEN" })).did_you_mean,
    [await mcp.listTools(), mcp.getInstructions()],
  ];
  for (const view of views) {
    expect(JSON.stringify(view)).toMatch(/zoo/i);
    expect(JSON.stringify(view)).not.toMatch(/hidden|STRIPE/i);
  }
  expect(await agent.get("/api/directory/ZOO_HIDDEN")).toMatchObject({ error: "unknown_key" });
  expect(await agent.get("/api/directory/ZOO_OPEN")).not.toHaveProperty("last_response");
  expect(
    (await agent.get("/api/receipts?actor=owner")).total + (await agent.get("/api/receipts?q=hidden")).total,
  ).toBe(0);
  const child = await mint(agent, "pfx:ZOO_");
  for (const [reader, id] of [
    [agent, ownersCall.receipt],
    [child, own.receipt],
  ]) {
    for (const call of [
      { key: "RECEIPT_GET", body: id },
      { key: "RECEIPT_READ", body: id },
      { replay: id },
      { key: "ZOO_OPEN", body: "x", repairs: id },
    ]) {
      expect(await reader.dispatch(call)).toMatchObject({ error: "not_found", ran: false });
    }
  }
});

test("wrong credentials are limited and never stored, and the owner is not locked out", async () => {
  const server = await startServer();
  const dead = await mint(server, "act");
  await server.request("DELETE", `/api/tokens/${dead.id}`);
  const entries = async () => Number((await runSql(server.storage, "select count(*) as n from audit"))[0].n);
  const before = await entries();
  const statuses = [];
  for (let attempt = 0; attempt < 30; attempt++)
    statuses.push(
      (await server.keyless.dispatch(ECHO, { "x-terminal-key": `guess-${attempt}` })).http.status,
    );
  expect(statuses).toEqual([...Array(20).fill(401), ...Array(10).fill(429)]);
  expect(await entries()).toBe(before);
  for (let attempt = 0; attempt < 50; attempt++) await dead.dispatch(ECHO);
  expect(await entries()).toBe(before + 20);
  expect((await server.dispatch(ECHO)).ok).toBe(true);
});

test("a short owner key cannot be found by trying from an address that keeps failing", async () => {
  const server = await startServer({ ownerKey: "key-25", limits: { auth_failures_per_minute: 5 } });
  const guesses = [];
  for (let guess = 0; guess < 30; guess++)
    guesses.push(await clientOf(server.url, { "x-terminal-key": `key-${guess}` }).dispatch(ECHO));
  expect(guesses.filter(({ ok }) => ok)).toEqual([]);
});

test("a credential is not stored when a test mints it, or when it is passed where none belongs", async () => {
  const server = await startServer();
  const leaked = await mint(server, "act provider:nobody");
  expect(leaked.minted.warnings).toEqual(["No row matches provider:nobody yet."]);
  await server.dispatch({ key: "ECHO", args: { text: "x", capability_token: leaked.token } });
  await server.dispatch({ key: "RECEIPT_GET", body: server.ownerKey });
  expect(await server.request("DELETE", `/api/tokens/${leaked.token}`)).toMatchObject({
    id: leaked.id,
    revoked: true,
  });
  // A Worker's keys are rotated by deploying it.
  for (const key of [
    "TOKEN_MINT",
    "SESSION_START",
    "SESSION_LINK",
    ...(onWorkerd ? [] : ["OWNER_KEY_ROTATE"]),
  ]) {
    expect(await server.request("POST", `/api/directory/${key}/test`, { force: true })).toMatchObject({
      test_state: "green",
    });
  }
  expect(await storedText(server.storage)).not.toMatch(/(?:gt|tk)_[\w-]{43}|[\w-]{32}\.[\w-]{43}/);
});

test("an empty GRAMMAR_TOKEN does not make a command the owner", async () => {
  const { url, ownerKey } = await startServer();
  const { json } = await runCli(["token", "self", "--json"], {
    env: { GRAMMAR_URL: url, TERMINAL_KEY: ownerKey, GRAMMAR_TOKEN: "" },
  });
  expect(json).toMatchObject({ ok: false, message: expect.stringContaining("empty") });
});
