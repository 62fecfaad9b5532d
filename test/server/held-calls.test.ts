import { expect, test, vi } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { atTerminal, serverAndCli } from "../support/cli.js";
import { connectMcp } from "../support/mcp.js";
import { block, secondNode } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

async function setUp(scope = "row:SEND", limits = {}) {
  const [{ server, grammar }, upstream] = [await serverAndCli(), await startUpstream(() => ({ sent: true }))];
  await server.putRow({
    key: "SEND",
    type: "http",
    target: `POST ${upstream.url}/$1`,
    content: block({ ARGS: "$1 = to" }),
  });
  const agent = await mint(server, scope, { name: "claude-code", approve: "write", ...limits });
  const hold = async (body = "ann") => (await agent.dispatch({ key: "SEND", body })).receipt;
  const decide = (id, decision, body) => server.request("POST", `/api/receipts/${id}/${decision}`, body);
  const pending = async () =>
    (await server.get("/api/receipts?outcome=pending")).receipts.map(({ id }) => id);
  return { server, grammar, upstream, agent, hold, decide, pending };
}

test("a call repeated while it waits has one receipt, in any spelling and on any node", async () => {
  const { server, upstream, agent, hold, decide, pending } = await setUp();
  const other = await secondNode(server);
  const calls = [
    { key: "send", body: "ann" },
    { key: "SEND", args: { to: "ann" } },
    { key: "DISPATCH", args: { key: "SEND", args: ["ann"] } },
  ];
  const answers = await Promise.all(
    [server, other].flatMap(({ keyless }) => calls.map((call) => keyless.dispatch(call, agent.headers))),
  );
  const [id] = await pending();
  expect(answers.map(({ receipt, error }) => [receipt, error])).toEqual(
    Array(6).fill([id, "approval_required"]),
  );
  const keyed = () => agent.dispatch(calls[0], { "idempotency-key": "k" });
  expect((await keyed()).receipt).toBe(id);
  expect(await pending()).toEqual([id]);
  expect(await hold("bob")).not.toBe(id);
  expect((await (await mint(agent, "act")).dispatch(calls[0])).receipt).not.toBe(id);

  await decide(id, "approve");
  expect(await keyed()).toMatchObject({ ok: true, receipt: id });
  expect(upstream.requests).toHaveLength(1);
  expect(await hold()).not.toBe(id);
});

test("its maker waits for the outcome over MCP, whatever its scope takes away", async () => {
  const { server, agent, hold, decide } = await setUp("row:SEND except:pfx:RECEIPT_", {
    approve: ["act", "row:RECEIPT_WAIT"],
    uses: 1,
  });
  const client = await connectMcp(server, { headers: agent.headers });
  const wait = async (args) =>
    JSON.parse(
      (await client.callTool({ name: "DISPATCH_READ", arguments: { key: "RECEIPT_WAIT", args } })).content[0]
        .text,
    );
  const [receipt, unwanted] = [await hold(), await hold("bob")];
  expect(await wait({ receipt, seconds: 0 })).toMatchObject({ state: "pending" });
  const waits = [wait({ receipt }), wait({ receipt: unwanted })];
  await decide(unwanted, "deny", { reason: "Not Bob." });
  await decide(receipt, "approve");
  expect(await Promise.all(waits)).toMatchObject([
    { state: "ok", result: { sent: true } },
    { state: "denied", failure: { reason: "Not Bob." } },
  ]);
  expect((await (await mint(server, "act")).dispatch({ key: "RECEIPT_WAIT", body: receipt })).error).toBe(
    "not_found",
  );
});

test("waiting on a flow that a held step stopped waits for that step", async () => {
  const { server, agent, pending } = await setUp("act", { approve: ["row:SEND"] });
  await server.putRow({ key: "VIA", type: "flow", content: block({}, 'DISPATCH: SEND | ["ann"]') });
  const { receipt } = await agent.dispatch({ key: "VIA" });
  const [id] = await pending();
  expect(await agent.get(`/api/receipts/${receipt}/wait?seconds=0`)).toMatchObject({
    id,
    key: "SEND",
    state: "pending",
  });
});

test("an agent is told how to wait, and never how to approve", async () => {
  const { grammar, agent, hold, decide } = await setUp("act");
  const id = await hold();
  const asAgent = { env: { GRAMMAR_TOKEN: agent.token } };
  const calls = [
    ["SEND", "ann"],
    ["RECEIPT_WAIT", `${id}|0`],
    ["RECEIPT_READ", id],
    ["RECEIPT_GET", id],
    ["DIR_SEARCH", "approve a pending call"],
    ["DIR_GET", "RECEIPT_WAIT"],
    ["GRAMMAR", ""],
  ];
  const shown = await Promise.all(
    calls.map(async ([key, body]) => (await agent.dispatch({ key, body })).http.text),
  );
  for (const words of [
    ["call", "SEND", "ann"],
    ["receipt", id],
    ["receipt", "wait", id, "--seconds", "0"],
  ]) {
    const { stdout, stderr } = await grammar(words, asAgent);
    expect(stdout + stderr).toContain(`grammar receipt wait ${id}`);
    shown.push(stdout + stderr);
  }
  expect(shown[0]).toContain(`RECEIPT_WAIT ${id}`);
  expect(shown.join()).not.toMatch(/receipt.approve|\/approve|\/console/i);
  await decide(id, "approve");
  expect(await grammar(["receipt", "wait", id], asAgent)).toMatchObject({ code: 0, json: { sent: true } });
});

test("the calls of a token that is revoked or expires stop asking", async () => {
  const { server, agent, hold, pending } = await setUp();
  const brief = await mint(server, "act", { approve: "write" });
  const ids = [await hold(), (await (await mint(agent, "act")).dispatch({ key: "SEND", body: "x" })).receipt];
  const { receipt } = await brief.dispatch({ key: "SEND", body: "x" });
  await server.request("DELETE", `/api/tokens/${agent.id}`);
  expect(await pending()).toEqual([receipt]);
  for (const id of ids)
    expect(await server.get(`/api/receipts/${id}`)).toMatchObject({ state: "denied", error: "revoked" });
  await server.request("PATCH", `/api/tokens/${brief.id}`, { ttl: 1 });
  await vi.waitFor(
    async () =>
      expect(await server.get(`/api/receipts/${receipt}`)).toMatchObject({
        state: "denied",
        error: "token_expired",
      }),
    10_000,
  );
  await verifiedChain(server);
});

test("with a key that it found and no terminal, the command line approves by no spelling", async () => {
  const { server, grammar, upstream, hold, decide, pending } = await setUp();
  await server.putRow({
    key: "LET",
    type: "flow",
    content: block({ ARGS: "$1 = id" }, "RECEIPT_APPROVE: $1"),
  });
  const [id, denied] = [await hold(), await hold("bob")];
  await decide(denied, "deny");
  const refused = (await grammar(["receipt", "approve", id, "--json"])).json;
  for (const words of [
    ["receipt", "approve", id],
    ["call", "receipt_approve", id],
    ["call", "DISPATCH", "RECEIPT_APPROVE", id],
    ["call", "LET", id],
    ["receipt", "replay", refused.receipt],
    ["receipt", "replay", denied, "--as-owner"],
    ["token", "mint", "act", "row:RECEIPT_APPROVE"],
    ["token", "edit", "claude-code", "--approve", "none"],
  ]) {
    const { code, stderr } = await grammar(words, { input: "y\n" });
    expect([code, stderr], words.join(" ")).toEqual([
      1,
      expect.stringContaining("Only the owner, in person"),
    ]);
    expect(stderr).not.toMatch(/TERMINAL_KEY|grammar key/);
  }
  const tag = await server.dispatch(
    { emit: `[RECEIPT_APPROVE]${id}[/RECEIPT_APPROVE]` },
    { "x-owner-confirmed": denied },
  );
  expect(tag.runs[0].error).toBe("forbidden");
  expect([await pending(), upstream.requests]).toEqual([[id], []]);
});

test("at a terminal, inviting an approver asks", async () => {
  const { server } = await setUp();
  const { code, shown } = await atTerminal(server, ["token", "invite", "Sam", "approver"], "y\n");
  expect([code, shown]).toEqual([0, expect.stringMatching(/\[y\/N\][\s\S]*signs one browser in as Sam/)]);
});

test.for([[["receipt", "approve"]], [["call", "RECEIPT_APPROVE"]]])(
  "at a terminal, %j shows the request and asks",
  async ([words]) => {
    const { server, upstream, hold } = await setUp();
    const id = await hold();
    async function answer(typed) {
      const { code, shown } = await atTerminal(server, [...words, id], typed);
      expect(shown).toMatch(/SEND for claude-code[\s\S]*\/ann[\s\S]*\[y\/N\]/);
      return [code, upstream.requests.length];
    }
    expect(await answer("\n")).toEqual([1, 0]);
    expect(await answer("y\n")).toEqual([0, 1]);
  },
);

test("tokens go by name in lists, filters and figures, and a child cannot pass for another caller", async () => {
  const { server, grammar, agent } = await setUp("read");
  const [again, child] = [
    await mint(server, "read", { name: "claude-code" }),
    await mint(agent, "read", { name: "owner" }),
  ];
  for (const caller of [agent, again, child]) await caller.dispatch({ key: "ECHO", body: "hi" });
  await agent.dispatch({ key: "NO_SUCH_ROW" });
  const lines = async (actor) =>
    (await grammar(["receipt", "list", "--key", "ECHO", "--actor", actor])).stdout.trim().split("\n");
  expect(await lines("claude-code")).toEqual(Array(2).fill(expect.stringMatching(/ECHO +claude-code +ok/)));
  expect(await lines("owner")).toEqual(["No receipts were found."]);
  expect(await lines(child.id)).toEqual([expect.stringContaining(`owner (tok_…${child.id.slice(-6)})`)]);
  expect((await again.get("/api/receipts?actor=claude-code")).receipts).toMatchObject([{ actor: again.id }]);
  expect((await grammar(["token", "usage"])).stdout).toMatch(/^claude-code +3 +1 +0$/m);
  expect((await server.get("/console")).http.text).toMatch(/Who called[\s\S]*>claude-code</);
});
