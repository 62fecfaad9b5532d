import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { eventually } from "../support/mcp.js";
import { putToolRows, stdioUpstream } from "../support/mcp-upstream.js";
import { hostPid, isRunning } from "../support/processes.js";
import { block, startServer } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";

function startLog() {
  const file = join(temporaryFolder(), "starts");
  return {
    file,
    pids: () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []),
  };
}

/** A shell that wraps a server which ignores SIGTERM and the end of its input, and has children in and out of its group. */
async function startTree(owner) {
  const { command, args, env } = stdioUpstream({ stubborn: true });
  await putToolRows(
    owner,
    "UP",
    { command: "sh", args: ["-c", '"$$0" "$$1"; true', command, ...args], env },
    ["whoami", "spawn"],
  );
  const children = [
    await owner.result("UP_SPAWN", { detached: false }),
    await owner.result("UP_SPAWN", { detached: true }),
  ];
  const pids = [(await owner.result("UP_WHOAMI", {})).pid, ...children.map(({ child }) => child)];
  expect(pids.filter(isRunning)).toHaveLength(3);
  return () => pids.filter(isRunning);
}

test("a process starts on first use, is shared, and ends when idle", async () => {
  const owner = await startServer();
  const log = startLog();
  await putToolRows(owner, "UP", stdioUpstream({ startLog: log.file }, { idle_seconds: 2 }), [
    "echo",
    "whoami",
  ]);
  expect(log.pids()).toEqual([]);
  await Promise.all(Array.from({ length: 20 }, (_, n) => owner.result(n % 2 ? "UP_ECHO" : "UP_WHOAMI", {})));
  expect(log.pids().filter(isRunning)).toHaveLength(1);
  await eventually(() => log.pids().filter(isRunning)).toEqual([]);
  expect((await owner.result("UP_WHOAMI", {})).pid).toBe(log.pids()[1]);
});

test("a process gets the server's proxy and certificate variables, but no proxy's password", async () => {
  const passed = {
    HTTPS_PROXY: "http://127.0.0.1:1",
    no_proxy: "127.0.0.1",
    NODE_EXTRA_CA_CERTS: "/dev/null",
  };
  const held = { HTTP_PROXY: "http://me:hunter22@127.0.0.1:1", SSL_CERT_FILE: "/server.pem" };
  onTestFinished(() => vi.unstubAllEnvs());
  for (const [name, value] of Object.entries({ ...passed, ...held })) vi.stubEnv(name, value);
  const owner = await startServer();
  await putToolRows(owner, "ONE", stdioUpstream({}, { env: { SSL_CERT_FILE: "/own.pem" } }), ["whoami"]);
  const { env } = await owner.result("ONE_WHOAMI", {});
  expect(env).toMatchObject({ ...passed, SSL_CERT_FILE: "/own.pem" });
  expect(JSON.stringify(env)).not.toContain("hunter22");
});

test("a limit that is longer than a timer can be set for lets a server start", async () => {
  const owner = await startServer({ limits: { upstream_start_seconds: 10 ** 9 } });
  await putToolRows(owner, "ONE", stdioUpstream(), ["whoami"]);
  expect(await owner.dispatch({ key: "ONE_WHOAMI" })).toMatchObject({ ok: true });
});

test("start_seconds bounds one server's start", async () => {
  const owner = await startServer();
  await putToolRows(owner, "ONE", stdioUpstream({ silent: true }, { start_seconds: 0.2 }), ["echo"]);
  expect((await owner.dispatch({ key: "ONE_ECHO" })).message).toContain("within 0.2 s");
});

test("each process has its own folder, a minimal environment, and only its own secrets", async () => {
  const owner = await startServer();
  const cwd = temporaryFolder();
  await owner.setSecret("ONE_KEY", "first-secret-value");
  await owner.setSecret("TWO_KEY", "second-secret-value");
  await putToolRows(owner, "ONE", stdioUpstream({}, { env: { API_KEY: "$ONE_KEY", PRICE: "$$5; `id`" } }), [
    "whoami",
  ]);
  const second = stdioUpstream();
  await putToolRows(owner, "TWO", { ...second, args: [...second.args, "--key=$TWO_KEY"], cwd }, ["whoami"]);
  const [one, two] = [await owner.result("ONE_WHOAMI", {}), await owner.result("TWO_WHOAMI", {})];
  expect([one.cwd, two.cwd]).toEqual([
    join(realpathSync(owner.storage.data), "upstreams", "one"),
    realpathSync(cwd),
  ]);
  expect(one.env).toMatchObject({ API_KEY: "[secret:ONE_KEY]", PRICE: "$5; `id`" });
  expect(two.argv).toEqual(["--key=[secret:TWO_KEY]"]);
  expect(
    Object.keys(two.env).filter(
      (name) =>
        !/^(PATH|HOME|USER|LOGNAME|LANG|LC_.*|TZ|TMPDIR|PWD|MOCK|PROCESS_TREE_ID)$/.test(name) &&
        !/_PROXY$|_CA_|^SSL_CERT_/i.test(name),
    ),
  ).toEqual([]);

  await owner.setSecret("ONE_KEY", "rotated-secret-value");
  const rotated = await owner.result("ONE_WHOAMI", {});
  expect([rotated.pid === one.pid, rotated.env.API_KEY]).toEqual([false, "[secret:ONE_KEY]"]);
});

test("a crash fails its call, shows the owner alone its last output, and the next call restarts it", async () => {
  const owner = await startServer();
  await owner.setSecret("KEY", "a-secret-in-the-log");
  await putToolRows(owner, "UP", stdioUpstream({}, { env: { API_KEY: "$KEY" } }), ["crash", "echo"]);
  const crash = { key: "UP_CRASH", args: { saying: "Out of cheese" } };
  expect(await owner.dispatch(crash)).toMatchObject({
    error: "upstream_error",
    ran: true,
    message: "The MCP server up exited with code 3.",
    last_output: "Out of cheese [secret:KEY]",
  });
  expect(await owner.result("UP_ECHO", { a: 1 })).toEqual({ a: 1 });
  expect((await (await mint(owner, "act")).dispatch(crash)).http.text).not.toContain("cheese");
});

test("a process that is killed between calls is started again", async () => {
  const owner = await startServer();
  await putToolRows(owner, "UP", stdioUpstream(), ["whoami"]);
  const { pid } = await owner.result("UP_WHOAMI", {});
  process.kill(hostPid(pid), "SIGKILL");
  await eventually(async () => (await owner.result("DIR_UPSTREAMS", {})).hand_written[0].sessions).toBe(0);
  expect((await owner.result("UP_WHOAMI", {})).pid).not.toBe(pid);
});

test("one whose calls keep running out of time is replaced", async () => {
  const owner = await startServer();
  await putToolRows(owner, "UP", stdioUpstream(), ["whoami"]);
  await putToolRows(owner, "UP", stdioUpstream(), ["wait"], { timeout_ms: 50 });
  const { pid } = await owner.result("UP_WHOAMI", {});
  for (const name of "abc")
    expect((await owner.dispatch({ key: "UP_WAIT", args: { name } })).error).toBe("timeout");
  expect((await owner.result("UP_WHOAMI", {})).pid).not.toBe(pid);
  await eventually(() => isRunning(pid)).toBe(false);
});

test("one that keeps failing is started less and less often", async () => {
  const owner = await startServer();
  const log = startLog();
  await putToolRows(owner, "UP", stdioUpstream({ failing: "No config.", startLog: log.file }), ["echo"]);
  const answers = [];
  for (let call = 0; call < 8; call++) answers.push(await owner.dispatch({ key: "UP_ECHO" }));
  expect(answers[0]).toMatchObject({ error: "upstream_error", ran: false, last_output: "No config." });
  expect(answers[0].fix).not.toContain("took effect");
  expect(answers.at(-1)).toMatchObject({ error: "unavailable", ran: false, retry_after: expect.any(Number) });
  expect(log.pids()).toHaveLength(6);
});

test("a silent or missing upstream affects only its own rows", async () => {
  const owner = await startServer({ limits: { upstream_start_seconds: 8 } });
  const log = startLog();
  await putToolRows(owner, "MUTE", stdioUpstream({ silent: true, startLog: log.file }), ["echo"]);
  await putToolRows(owner, "GONE", { command: "no-such-program-here" }, ["echo"]);
  await putToolRows(owner, "UP", stdioUpstream(), ["echo"]);
  const silent = owner.dispatch({ key: "MUTE_ECHO" });
  expect(await Promise.race([silent, owner.result("UP_ECHO", { a: 1 })])).toEqual({ a: 1 });
  expect((await owner.dispatch({ key: "GONE_ECHO" })).message).toBe(
    'The program "no-such-program-here" was not found.',
  );
  expect(await silent).toMatchObject({
    error: "unavailable",
    ran: false,
    message: expect.stringContaining("8 s"),
  });
  expect(log.pids().map(isRunning)).toEqual([false]);
});

test("callers' own processes are bounded in number, and the longest idle goes first", async () => {
  const owner = await startServer({ limits: { upstream_sessions: 3 } });
  const log = startLog();
  await putToolRows(owner, "UP", stdioUpstream({ startLog: log.file }, { sessions: "per_caller" }), [
    "whoami",
  ]);
  const tokens = await Promise.all(Array.from({ length: 8 }, () => mint(owner, "act")));
  const seen = await Promise.all(tokens.map((token) => token.result("UP_WHOAMI", {})));
  expect(new Set(seen.map(({ cwd }) => cwd)).size).toBe(8);
  expect(log.pids().filter(isRunning)).toHaveLength(3);
  const pids = [];
  for (const index of [0, 1, 2, 0, 3]) pids[index] = (await tokens[index].result("UP_WHOAMI", {})).pid;
  expect(pids.map(isRunning)).toEqual([true, false, true, true]);
});

test("deleting a server's rows ends its whole tree", async () => {
  const owner = await startServer();
  const running = await startTree(owner);
  for (const key of ["UP_WHOAMI", "UP_SPAWN"])
    await owner.result("DIR_DELETE", { key, expected_hash: (await owner.get(`/api/directory/${key}`)).hash });
  await eventually(running).toEqual([]);
});

test("stopping the server ends the tree", async () => {
  const owner = await startServer();
  const running = await startTree(owner);
  await owner.close();
  expect(running()).toEqual([]);
});

test("killing the server ends the tree, and a command that was running", async () => {
  const workspace = temporaryFolder();
  const { url, ownerKey, child } = await spawnServer(["--allow-exec", "--workspace", workspace]);
  const owner = clientOf(url, { "x-terminal-key": ownerKey });
  const running = await startTree(owner);
  owner
    .dispatch({ key: "LOCAL_EXEC", body: "echo $$@$PROCESS_TREE_ID > new; mv new pid; exec sleep 120" })
    .catch(() => {});
  await eventually(() => existsSync(join(workspace, "pid"))).toBe(true);
  await owner.get("/healthz");
  expect(isRunning(readFileSync(join(workspace, "pid"), "utf8"))).toBe(true);
  child.kill("SIGKILL");
  await eventually(running).toEqual([]);
  await eventually(() => isRunning(readFileSync(join(workspace, "pid"), "utf8"))).toBe(false);
});

test("no token can add a server, even one that may write rows", async () => {
  const token = await mint(await startServer(), "row:DIR_PUT");
  const row = { type: "mcp", target: "echo", content: block({}), server: stdioUpstream() };
  expect((await token.request("PUT", "/api/directory/MINE", row)).error).toBe("scope_mismatch");
});
