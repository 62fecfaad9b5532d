import { spawn } from "node:child_process";
import { readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { CLI, envOf, runCli, serverAndCli } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import {
  addMachine,
  eventually,
  joinMachine,
  machineNamed,
  moveRow,
  shell,
  spawnMachine,
} from "../support/machine.js";
import { connectMcp } from "../support/mcp.js";
import { putToolRows, stdioUpstream, tool } from "../support/mcp-upstream.js";
import { isRunning } from "../support/processes.js";
import { hasSandbox, SANDBOX_ENV } from "../support/sandbox.js";
import { block, startServer } from "../support/server.js";
import { onWorkerd, runSql, temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const execRow = (key, argv, more) => ({
  key,
  type: "fn",
  target: "exec",
  content: block({}, JSON.stringify(argv)),
  machine: "laptop",
  ...more,
});

describe("a machine that allows commands, joined to a server that does not", () => {
  const cleanUps = [];
  const cleanUp = (step) => cleanUps.push(step);
  let [server, machine, workspace] = [];
  beforeAll(async () => {
    server = await startServer({ cleanUp });
    workspace = realpathSync(temporaryFolder(cleanUp));
    const flags = ["--allow-exec", "--workspace", workspace, "--limit", "upstream_bytes=4000000"];
    machine = await joinMachine(server, flags, { cleanUp });
    await moveRow(server, "LOCAL_EXEC", "laptop");
  });
  afterAll(async () => {
    for (const step of cleanUps.reverse()) await step();
  });

  test("runs LOCAL_EXEC in its workspace, and the receipt says where", async () => {
    const answer = await shell(server, "pwd");
    expect(answer.result.trim()).toBe(workspace);
    expect(await server.result("RECEIPT_GET", answer.receipt)).toMatchObject({ machine: "laptop" });
    expect(await shell(server, "echo out; echo err >&2; exit 3")).toMatchObject({
      error: "upstream_error",
      ran: true,
      exit_code: 3,
      stdout: "out\n",
      stderr: "err\n",
    });
    await server.putRow(execRow("AT_HOME", ["pwd"], { machine: null }));
    expect(await server.dispatch({ key: "AT_HOME" })).toMatchObject({ error: "disabled", ran: false });
  });

  test("carries megabytes of bytes whole, and stops at its own limit", async () => {
    const bytes = Buffer.from(Array.from({ length: 3_000_000 }, (_, index) => (index * 7919) % 251));
    writeFileSync(join(workspace, "bytes"), bytes);
    expect((await shell(server, "cat bytes")).result.base64 === bytes.toString("base64")).toBe(true);
    expect(await shell(server, "cat bytes bytes")).toMatchObject({
      error: "too_large",
      ran: true,
      maximum: 4_000_000,
      message: expect.stringContaining("On the machine laptop"),
    });
  });

  test("gives a process its own row's secret, and no other credential", async () => {
    await server.setSecret("MINE", "the-secret-of-this-row", []);
    await server.setSecret("OTHER", "the-secret-of-another", []);
    await server.putRow(execRow("SHOW", ["KEY=$MINE", "sh", "-c", "env | tee env.txt"]));
    expect(await server.result("SHOW", "")).not.toContain("the-secret");
    const seen = readFileSync(join(workspace, "env.txt"), "utf8");
    expect(seen).toContain("KEY=the-secret-of-this-row");
    expect(seen).not.toMatch(/another|gt_|tk_/);
  });

  test("ends a command whose time is up", async () => {
    const argv = ["sh", "-c", "echo $$$$@$$PROCESS_TREE_ID > slow.pid; sleep 100"];
    await server.putRow(execRow("SLOW", argv, { timeout_ms: 3000 }));
    expect(await server.dispatch({ key: "SLOW" })).toMatchObject({ error: "timeout", ran: true });
    await eventually(() => expect(isRunning(readFileSync(join(workspace, "slow.pid"), "utf8"))).toBe(false));
  });

  test.runIf(hasSandbox)("keeps its token from what it runs, and no row lifts its sandbox", async () => {
    const file = join(
      machine.data,
      readdirSync(machine.data).find((name) => name.endsWith(".token")),
    );
    expect([readFileSync(file, "utf8"), statSync(file).mode & 0o777]).toEqual([
      expect.stringContaining(machine.token),
      0o600,
    ]);
    const found = await shell(server, `cat ${file} /proc/*/environ > found; echo done`);
    expect(found.result).toBe("done\n");
    expect(readFileSync(join(workspace, "found"), "utf8")).not.toContain(machine.token);

    await server.putRow(execRow("FREE", ["echo", "free"], { server: { sandbox: false } }));
    await putToolRows(server, "FREE", stdioUpstream({}, { sandbox: false }), ["get"], { machine: "laptop" });
    for (const key of ["FREE", "FREE_GET"])
      expect(await server.dispatch({ key })).toMatchObject({ error: "forbidden", ran: false });
    await runCli(["sandbox", "off"], { env: { GRAMMAR_DATA: machine.data } });
    expect(await server.result("FREE", "")).toBe("free\n");
    expect((await machineNamed(server)).sandbox.state).toBe("off");
    await putToolRows(server, "PLAIN", stdioUpstream({ tools: [] }), ["get"], { machine: "laptop" });
    const { stdout } = await runCli(["status"], { env: envOf(server.storage) });
    expect(stdout).toMatch(/^plain: .*on laptop, unconfined$/m);
    await runCli(["sandbox", "on"], { env: { GRAMMAR_DATA: machine.data } });
  });

  test("runs an MCP server, with progress, cancellation and its last words", async () => {
    const tools = ["whoami", "tick", "wait", "waiting", "crash", "give"];
    await putToolRows(server, "MOCK", stdioUpstream(), tools, { machine: "laptop" });
    expect((await server.result("MOCK_WHOAMI", {})).cwd).toContain(realpathSync(machine.data));
    const long = "é😀".repeat(300_000);
    const given = await server.result("MOCK_GIVE", { result: { content: [{ type: "text", text: long }] } });
    expect(given === long).toBe(true);

    const client = await connectMcp(server);
    const call = (key, args, options) =>
      client.callTool({ name: "DISPATCH", arguments: { key, args } }, options);
    const progress = [];
    await call(
      "MOCK_TICK",
      { times: 3, everyMs: 100 },
      { onprogress: (update) => progress.push(update.progress) },
    );
    expect(progress.slice(0, 2)).toEqual([1, 2]);
    const stop = new AbortController();
    const waiting = call("MOCK_WAIT", { name: "a" }, { signal: stop.signal }).catch(() => {});
    await eventually(async () => expect((await server.result("MOCK_WAITING", {})).waiting).toEqual(["a"]));
    stop.abort();
    await waiting;
    await eventually(async () => expect((await server.result("MOCK_WAITING", {})).cancelled).toHaveLength(1));

    expect(await server.dispatch({ key: "MOCK_CRASH", args: { saying: "farewell" } })).toMatchObject({
      ran: true,
      message: "The MCP server mock exited with code 3.",
      last_output: "farewell",
    });
    await putToolRows(server, "ABSENT", { command: "no-such-program" }, ["get"], { machine: "laptop" });
    expect(await server.dispatch({ key: "ABSENT_GET" })).toMatchObject({
      ran: false,
      message: 'On the machine laptop: The program "no-such-program" was not found.',
    });
  });

  test("leaves an MCP server that names no machine to the server itself", async () => {
    await putToolRows(server, "HERE", stdioUpstream(), ["whoami"], { machine: undefined });
    const answer = await server.dispatch({ key: "HERE_WHOAMI" });
    if (onWorkerd) expect(answer).toMatchObject({ error: "disabled", ran: false });
    else expect(answer.result.cwd).toContain(realpathSync(server.storage.data));
  });

  test("an imported server's rows move together, and syncing keeps them there", async () => {
    const file = join(workspace, "mcp.json");
    const entry = stdioUpstream({ tools: ["whoami", "set_tools", "get"].map((name) => tool(name)) });
    writeFileSync(file, JSON.stringify({ mcpServers: { notes: entry } }));
    const env = envOf(server.storage);
    expect(await runCli(["import", "mcp", file, "--machine", "laptop"], { env })).toMatchObject({ code: 0 });
    const places = async () =>
      (await runSql(server.storage, "select machine from directory where provider = 'notes'")).map(
        (row) => row.machine,
      );
    expect(await places()).toEqual(["laptop", "laptop", "laptop"]);
    expect((await runCli(["status"], { env })).stdout).toMatch(/^notes: .*on laptop/m);

    await moveRow(server, "NOTES_GET", null);
    expect(await places()).toEqual([null, null, null]);
    if (!onWorkerd) expect(await server.result("DIR_SYNC", "notes")).toMatchObject({ changed: [], kept: [] });
    await moveRow(server, "NOTES_GET", "laptop");
    await server.result("NOTES_SET_TOOLS", {
      tools: ["whoami", "set_tools", "get", "set"].map((name) => tool(name)),
    });
    await eventually(async () => expect(await places()).toEqual(Array(4).fill("laptop")));

    const { server: stored } = await server.result("DIR_GET", "NOTES_GET");
    // Importing it for the server itself would start it there.
    if (onWorkerd) return;
    await server.result("DIR_IMPORT_MCP", { name: "notes", server: stored, machine: null });
    expect(await places()).toEqual([null, null, null]);
  });

  test("shows in status, with its flags and its rows", async () => {
    const { stdout } = await runCli(["status"], { env: envOf(server.storage) });
    expect(stdout).toMatch(/Machines:\n {2}laptop: connected, .*runs commands, sandbox o/);
    expect(stdout).toContain(`Workspace: ${workspace}`);
    expect((await machineNamed(server)).rows).toContain("LOCAL_EXEC");
  });
});

test("a machine is added, joins, refuses a second join and commands, and is removed", async () => {
  const { server, grammar } = await serverAndCli({ allowExec: !onWorkerd });
  const token = (await grammar(["machine", "add", "Laptop"])).stdout.trim();
  expect((await grammar(["machine", "add", "laptop"])).stderr).toContain("already a machine laptop");
  expect(JSON.stringify(await runSql(server.storage, "select * from payloads"))).not.toContain(token);
  await moveRow(server, "LOCAL_EXEC", "laptop");
  expect(await shell(server, "true")).toMatchObject({ error: "unavailable", ran: false });
  expect((await grammar(["machine", "list"])).stdout).toContain("laptop: never joined");

  const machine = spawnMachine(server.url, token);
  await machine.joined();
  expect(await shell(server, "true")).toMatchObject({ error: "disabled", ran: false });
  await putToolRows(server, "MOCK", stdioUpstream(), ["whoami"], { machine: "laptop" });
  const { pid } = await server.result("MOCK_WHOAMI", {});

  const second = spawnMachine(server.url, token);
  expect(await second.exited).toBe(1);
  expect(second.said()).toContain("already connected");
  expect((await server.result("MOCK_WHOAMI", {})).pid).toBe(pid);

  expect((await grammar(["machine", "remove", "laptop"])).stderr).toContain("2 rows");
  expect(await machine.exited).toBe(1);
  expect(machine.said()).toContain("The owner has removed this machine.");
  expect(isRunning(pid)).toBe(false);
  expect(await server.dispatch({ key: "MOCK_WHOAMI" })).toMatchObject({ error: "unavailable", ran: false });
});

test("a machine's token opens no other door, and only the owner adds, removes or names one", async () => {
  const server = await startServer();
  const token = await addMachine(server);
  const asMachine = clientOf(server.url, { authorization: `Bearer ${token}` });
  const refused = await Promise.all([
    asMachine.dispatch({ key: "ECHO", body: "hi" }),
    asMachine.get("/api/machines"),
    asMachine.request("POST", "/mcp", { jsonrpc: "2.0", id: 1, method: "tools/list" }),
    server.keyless.dispatch({ key: "ECHO", body: "hi", capability_token: token }),
    server.keyless.get(`/web/run/ECHO?body=hi&share=${token}`),
  ]);
  expect(refused.map(({ http }) => http.status)).toEqual([401, 401, 401, 401, 401]);

  const keys = "DIR_PUT,DIR_PATCH,DIR_IMPORT,OBJECT_WRITE,LOCAL_EXEC,MACHINE_ADD,MACHINE_REMOVE,PLACED";
  const agent = await mint(server, `rows:${keys}`);
  const { hash } = await server.putRow(execRow("PLACED", ["true"]));
  const local = await server.result("DIR_GET", "LOCAL_EXEC");
  for (const [key, args] of [
    ["MACHINE_ADD", { name: "mine" }],
    ["MACHINE_REMOVE", { name: "laptop" }],
    ["DIR_PUT", execRow("MINE", ["true"])],
    ["DIR_IMPORT", { rows: [execRow("MINE", ["true"])] }],
    ["DIR_PATCH", { key: "LOCAL_EXEC", expected_hash: local.hash, machine: "laptop" }],
    ["DIR_PATCH", { key: "PLACED", expected_hash: hash, machine: null }],
  ])
    expect(await agent.dispatch({ key, args }), key).toMatchObject({ error: "scope_mismatch" });
  const shown = await server.keyless.get("/api/directory/PLACED");
  expect([shown.key, shown.machine]).toEqual(["PLACED", undefined]);
});

test("a row's machine is part of its hash only while it has one, and lasts", async () => {
  const { server, grammar } = await serverAndCli();
  const { hash } = await server.result("DIR_GET", "LOCAL_EXEC");
  const moved = await moveRow(server, "LOCAL_EXEC", "laptop");
  expect(moved.hash).not.toBe(hash);
  expect(moved.warnings).toEqual([expect.stringContaining("There is no machine laptop")]);

  const meaningless = [
    { type: "http", target: "GET https://example.com/" },
    { type: "fn", target: "echo" },
    { type: "mcp", target: "a", server: { url: "https://example.com/mcp" } },
  ];
  for (const row of meaningless) {
    const answer = await server.request("PUT", "/api/directory/ODD", {
      ...row,
      content: block({}),
      machine: "laptop",
    });
    expect(answer).toMatchObject({ error: "invalid_row", field: "machine" });
  }
  expect(await moveRow(server, "ECHO", "laptop")).toMatchObject({ error: "invalid_row" });

  const placed = await server.putRow(execRow("PLACED", ["true"]));
  const file = join(temporaryFolder(), "rows.yaml");
  writeFileSync(file, (await grammar(["export", "rows"])).stdout);
  const other = await serverAndCli();
  await other.grammar(["import", "rows", file]);
  expect(await other.server.result("DIR_GET", "PLACED")).toMatchObject({
    hash: placed.hash,
    machine: "laptop",
  });

  await server.close();
  await runSql(server.storage, "update directory set hash = 'of an older version' where key = 'LOCAL_EXEC'");
  const again = await startServer(server.storage);
  expect(await again.result("DIR_GET", "LOCAL_EXEC")).toMatchObject({ machine: "laptop", hash: moved.hash });
  const { type, target, content } = await again.result("DIR_GET", "LOCAL_EXEC");
  const rewritten = { key: "LOCAL_EXEC", type, target, content, expected_hash: moved.hash };
  expect(await again.result("DIR_PUT", rewritten)).toMatchObject({ machine: "laptop" });
  expect((await moveRow(again, "LOCAL_EXEC", null)).hash).toBe(hash);
});

test("a call that offers to upgrade to HTTP/2 is served as any other", async () => {
  const server = await startServer();
  const headers = { "x-terminal-key": server.ownerKey, connection: "Upgrade", upgrade: "h2c" };
  const response = await new Promise((resolve) =>
    request(`${server.url}/api/dispatch`, { method: "POST", headers }, resolve).end(
      '{"key":"ECHO","body":"hi"}',
    ),
  );
  expect(JSON.parse(await text(response))).toMatchObject({ result: "hi" });
});

test("at a terminal, join asks for the token and does not show it", { tags: ["programs"] }, async () => {
  const server = await startServer();
  const token = await addMachine(server);
  const terminal = spawn("script", ["-qec", 'exec "$NODE" "$CLI" machine join "$URL"', "/dev/null"], {
    env: {
      PATH: process.env.PATH,
      HOME: temporaryFolder(),
      NODE: process.execPath,
      CLI,
      URL: server.url,
      ...SANDBOX_ENV,
    },
  });
  onTestFinished(() => void terminal.kill("SIGKILL"));
  let shown = "";
  terminal.stdout.on("data", (chunk) => {
    shown += chunk;
  });
  await eventually(() => expect(shown).toContain("The machine's token: "));
  terminal.stdin.write(`${token}\r`);
  await eventually(() => expect(shown).toContain("Ctrl-C leaves."));
  expect(shown).not.toContain(token);
  terminal.stdin.write("\x03");
  await eventually(() => expect(terminal.exitCode).toBe(0));
});
