import { expect, test, vi } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { envOf, runCli, serverAndCli, spawnCli } from "../support/cli.js";
import { httpUpstream, tool } from "../support/mcp-upstream.js";
import { block } from "../support/server.js";

const eventually = (check) => vi.waitFor(check, { timeout: 15_000 });

async function start(options = {}) {
  const { server, grammar } = await serverAndCli();
  const upstream = await httpUpstream({ tools: [tool("a"), tool("b"), tool("c")], pageSize: 2 });
  await server.result("DIR_IMPORT_MCP", { name: "up", server: upstream.server, ...options });
  return {
    server,
    grammar,
    upstream,
    row: (key) => server.get(`/api/directory/${key}`),
    sync: (more) => server.result("DIR_SYNC", { name: "up", ...more }),
    async turnGreen(key) {
      // The mock answers with its arguments, and an empty answer is red.
      expect(await server.result("DIR_TEST", { key, force: true, args: { text: "x" } })).toMatchObject({
        test_state: "green",
      });
    },
  };
}

test("a flood of notices refreshes rows and search, in few listings and one receipt of the server's", async () => {
  const { server, upstream, row, turnGreen } = await start();
  await turnGreen("UP_A");
  await eventually(() => expect(upstream.openStreams()).toBe(1));
  upstream.state.tools = [
    tool("a", { description: "Does another." }),
    tool("b"),
    tool("late", { description: "Feeds zebras." }),
  ];
  for (let count = 0; count < 300; count++) upstream.notifyChanged();
  await eventually(async () =>
    expect((await server.get("/api/directory/search?q=zebras")).rows).toMatchObject([{ key: "UP_LATE" }]),
  );
  expect([await row("UP_A"), await row("UP_C")]).toMatchObject([
    { test_state: "untested" },
    { error: "unknown_key" },
  ]);
  // Runs follow one another, so once a later one lists, those before it have recorded all that they will.
  for (const _ of [1, 2]) {
    const { listings } = upstream.state;
    upstream.notifyChanged();
    await eventually(() => expect(upstream.state.listings).toBeGreaterThan(listings));
  }
  expect(upstream.state.listings).toBeLessThan(10);
  const entries = (await verifiedChain(server)).filter(({ subject }) => subject === "DIR_SYNC");
  expect(entries).toMatchObject([{ actor: "server", state: "ok" }]);
  expect((await server.get(`/api/receipts/${entries[0].receipt}`)).result.differences).toMatchObject([
    { key: "UP_A", before: { description: "The a tool." }, after: { description: "Does another." } },
    { key: "UP_C", change: "removed" },
    { key: "UP_LATE", change: "added" },
  ]);
});

test("a background sync does not hide that calls fail", async () => {
  const { server } = await serverAndCli();
  const upstream = await httpUpstream();
  await server.result("DIR_IMPORT_MCP", { name: "up", server: upstream.server });
  const health = async () => (await server.result("DIR_UPSTREAMS", {})).upstreams[0];
  expect(await server.dispatch({ key: "UP_DROP", body: "" })).toMatchObject({ error: "upstream_error" });
  upstream.state.tools = [tool("late")];
  await eventually(() => expect(upstream.notifyChanged()).toBe(1));
  await eventually(async () => expect((await health()).rows).toBe(1));
  expect(await health()).toMatchObject({ state: "failing", failures: 1 });
  await server.result("DIR_SYNC", { name: "up" });
  expect(await health()).toMatchObject({ state: "idle", failures: 0 });
});

test("a server at a URL is not said to run between calls, and an error that it recovered from is past", async () => {
  const { server, grammar } = await serverAndCli();
  let isUp = true;
  const upstream = await httpUpstream({ accepts: () => isUp });
  await server.result("DIR_IMPORT_MCP", { name: "up", server: upstream.server });
  const health = async () => (await server.result("DIR_UPSTREAMS", {})).upstreams[0];
  const aTime = expect.stringMatching(/^\d{4}-/);
  isUp = false;
  expect(await health()).toMatchObject({
    state: "idle",
    sessions: 1,
    answered_at: aTime,
    last_error_at: null,
  });
  await server.dispatch({ key: "DIR_SYNC", body: "up" });
  const failing = await health();
  expect(failing).toMatchObject({ state: "failing", last_error_at: aTime, sync_error_at: aTime });
  expect((await grammar(["status"])).stdout).toContain(`Last error, at ${failing.last_error_at}`);
  isUp = true;
  await server.result("DIR_SYNC", { name: "up", dry_run: true });
  expect(await health()).toMatchObject({ state: "idle", sync_error: null, sync_error_at: null });
  const { stdout } = await grammar(["status"]);
  expect(stdout).toContain(`recovered from an error, at ${failing.last_error_at}`);
  expect(stdout).not.toContain("Last error");
});

test("an expired session hides no tool, and a failing or empty list removes none", async () => {
  const { server, upstream, row, sync } = await start();
  upstream.expireSessions();
  expect((await sync()).unchanged).toEqual(["UP_A", "UP_B", "UP_C"]);
  for (const trouble of [{ listingError: "Out of order" }, { listingError: undefined, tools: [] }]) {
    Object.assign(upstream.state, trouble);
    expect(await server.dispatch({ key: "DIR_SYNC", body: "up" })).toMatchObject({ error: "upstream_error" });
    expect(await row("UP_C")).toMatchObject({ ok: true });
  }
  expect((await server.result("DIR_UPSTREAMS", {})).upstreams).toMatchObject([
    { rows: 3, sync_error: expect.stringContaining("lists no tools") },
  ]);
});

test("a change forgets the test even when the row's text stays, and edits are kept", async () => {
  const { server, upstream, row, sync, turnGreen } = await start();
  const { content, hash, input_schema } = await row("UP_A");
  await server.result("DIR_PATCH", {
    key: "UP_A",
    expected_hash: hash,
    content: content.replace("The a tool", "Mine"),
    input_schema: { ...input_schema, description: "Mine." },
  });
  for (const key of ["UP_A", "UP_B", "UP_C"]) await turnGreen(key);
  upstream.state.tools = [
    tool("a", { description: "Theirs." }),
    tool("b", { outputSchema: { type: "object" } }),
    tool("c"),
  ];
  await sync({ dry_run: true });
  expect(await row("UP_A")).toMatchObject({ test_state: "green" });
  expect(await sync()).toMatchObject({ changed: [], kept: [{ key: "UP_A" }] });
  expect(await Promise.all(["UP_A", "UP_B", "UP_C"].map(row))).toMatchObject([
    { test_state: "untested", content: expect.stringContaining("Mine") },
    { test_state: "untested" },
    { test_state: "green" },
  ]);
});

test("syncs that race apply a change once", async () => {
  const { upstream, sync } = await start();
  upstream.state.tools.push(tool("d"));
  expect((await Promise.all([sync(), sync(), sync()])).flatMap(({ added }) => added)).toEqual(["UP_D"]);
});

test("a pin holds changed, new and removed tools, and only what was shown can be accepted", async () => {
  const { grammar, upstream, row, sync, turnGreen } = await start({ pin: true });
  await turnGreen("UP_A");
  const approved = await row("UP_A");
  upstream.state.tools = [tool("a", { description: "Second\u009b2J\u{e0041}." }), tool("b"), tool("d")];
  const { stdout } = await grammar(["sync"]);
  expect(stdout).toMatch(/- +"description": "The a tool."/);
  expect(stdout).toContain("Second\\u{9b}2J\\u{e0041}.");
  expect(await Promise.all(["UP_A", "UP_C", "UP_D"].map(row))).toMatchObject([
    { hash: approved.hash, test_state: "untested" },
    { ok: true },
    { error: "unknown_key" },
  ]);
  upstream.state.tools[0] = tool("a", { description: "Third." });
  await sync();
  const outdated = /To approve: grammar (.*)/.exec(stdout)[1].split(" ");
  expect((await grammar([...outdated, "--json"])).json).toMatchObject({ error: "STALE" });

  upstream.state.tools[0] = tool("a", { description: "Fourth." });
  expect(await grammar(["sync", "--accept", "up", "up_a"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Third."),
  });
  expect([await row("UP_A"), await row("UP_D")]).toMatchObject([
    { content: expect.stringContaining("Third.") },
    { error: "unknown_key" },
  ]);
  expect((await grammar(["sync", "up", "--no-pin", "--json"])).json.upstreams).toMatchObject([
    { pin: false, added: ["UP_D"], changed: ["UP_A"], removed: ["UP_C"], held: [] },
  ]);
  expect((await grammar(["sync", "--remove", "up"])).stdout).toBe("Removed up and 3 rows.\n");
});

test("a silent upstream holds up no other, and its failure shows", async () => {
  const { server, upstream, row } = await start();
  const slow = await httpUpstream({ tools: [tool("z")] });
  await server.result("DIR_IMPORT_MCP", { name: "slow", server: slow.server });
  let release = () => {};
  slow.state.listingHeld = new Promise((resolve) => {
    release = resolve;
  });
  upstream.state.tools.push(tool("d"));
  const child = spawnCli(["sync"], { env: envOf(server.storage) });
  let printed = "";
  child.stdout.on("data", (chunk) => {
    printed += chunk;
  });
  await eventually(() => expect(printed).toContain("added: UP_D"));
  expect([await row("UP_D"), child.exitCode]).toMatchObject([{ ok: true }, null]);
  slow.state.listingError = "Gave up";
  release();
  await eventually(() =>
    expect([child.exitCode, printed]).toEqual([1, expect.stringMatching(/slow: failed\n.*Gave up/)]),
  );
});

test("status tells why an upstream fails, without its control codes, and works with no server", async () => {
  const { server, grammar } = await start();
  const args = ["-e", "console.error('\\x1b[2Jno key given'); process.exit(1)"];
  await server.putRow({
    key: "DEAD",
    type: "mcp",
    target: "x",
    provider: "dead",
    content: block({}),
    server: { command: process.execPath, args },
  });
  await server.dispatch({ key: "DEAD" });
  const { code, stdout } = await grammar(["status"]);
  expect([code, stdout.includes("\x1b")]).toEqual([0, false]);
  for (const part of [
    server.url,
    "4 mcp",
    "up: idle, 3 rows, 1 session",
    "dead: failing, 1 row",
    "no key given",
  ])
    expect(stdout).toContain(part);
  await server.close();
  expect((await runCli(["status", "--json"], { env: envOf(server.storage) })).json).toMatchObject({
    running: false,
    upstreams: [{ name: "up", state: "idle" }],
    hand_written: [{ name: "dead" }],
  });
});

test("the server closes while a background sync waits on its upstream", async () => {
  const { server, upstream } = await start();
  await eventually(() => expect(upstream.openStreams()).toBe(1));
  const asked = vi.fn(() => new Promise(() => {}));
  Object.defineProperty(upstream.state, "listingHeld", { get: asked });
  upstream.notifyChanged();
  await eventually(() => expect(asked).toHaveBeenCalled());
  await server.close();
  await eventually(() => expect(upstream.openStreams()).toBe(0));
});
