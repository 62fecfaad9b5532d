import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { announcedServers } from "../../src/hosts/node/announcements.js";
import { endsStartedServer, killServer } from "../support/background.js";
import { envOf, runCli, spawnCli, spawnServer } from "../support/cli.js";
import { freePort } from "../support/free-port.js";
import { eventually, launchEntry } from "../support/mcp.js";
import { environmentOf, isRunning } from "../support/processes.js";
import { newStorage, temporaryFolder } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

/** An entry made while no server runs, as a client finds it after a reboot. */
async function connected(port, ...flags) {
  const storage = await newStorage();
  const home = temporaryFolder();
  endsStartedServer(storage.data);
  const env = { ...envOf(storage), PATH: `/opt/my-tools:${process.env.PATH}` };
  const { json } = await runCli(["connect", "cursor", "--json", "--port", `${port}`, ...flags], { env });
  return {
    storage,
    env,
    launch: () => launchEntry(json.entry, home),
    server: () => announcedServers(storage.data)[0],
  };
}

const echo = async (client) =>
  (await client.callTool({ name: "ECHO", arguments: { text: "hi" } })).content[0].text;

test("clients that open together share one server, which outlives them until it is stopped", async () => {
  const port = await freePort();
  const { storage, env, launch, server } = await connected(port);
  const clients = await Promise.all([launch(), launch(), launch()]);
  expect(await Promise.all(clients.map(echo))).toEqual(["hi", "hi", "hi"]);
  // One after another, a call could be put on the connection that the last one asked to close.
  for (let round = 0; round < 6; round++) expect(await echo(clients[0])).toBe("hi");
  await Promise.all(clients.map((client) => client.close()));

  const { pid, url } = server();
  expect(url).toBe(`http://127.0.0.1:${port}`);
  expect(readFileSync(join(storage.data, "server.log"), "utf8").trim().split("\n")).toHaveLength(1);
  expect(environmentOf(pid)).toContain("PATH=/opt/my-tools:");
  expect(environmentOf(pid)).not.toContain("GRAMMAR_TOKEN");

  expect((await runCli(["stop", "--json"], { env })).json).toMatchObject({ stopped: true, pid });
  expect(isRunning(pid)).toBe(false);
  expect((await runCli(["stop", "--json"], { env })).json).toEqual({ ok: true, stopped: false });
}, 90_000);

test("commands find the first of two servers on a data folder, however the second ends", async () => {
  const first = await spawnServer(["--retain-days", "7"]);
  const { storage, env } = first;
  const opened = async (more) => (await runCli(["open"], { env: { ...env, ...more } })).stdout;

  const second = await spawnServer([], { storage });
  expect(await opened()).toContain(`${second.url}/`);
  expect(await opened({ GRAMMAR_URL: first.url })).toContain(`${first.url}/`);
  expect((await runCli(["stop", "--json"], { env })).json).toMatchObject({ pid: second.child.pid });
  expect(await opened()).toContain(`${first.url}/`);

  await killServer((await spawnServer([], { storage })).child.pid);
  expect(await opened()).toContain(`${first.url}/`);
  // A service that takes over from it keeps these.
  expect(announcedServers(storage.data)).toMatchObject([{ variables: { GRAMMAR_RETAIN_DAYS: "7" } }]);
}, 90_000);

test("a command sends the owner key to no program that has a killed server's port and process id", async () => {
  const { storage, env, child } = await spawnServer();
  const file = join(storage.data, "server.json");
  const announced = JSON.parse(readFileSync(file, "utf8"));
  await killServer(child.pid);
  const requests = [];
  const stranger = await startUpstream((request, response) => {
    requests.push(request.url);
    response.end('{"ok":true}');
  });
  writeFileSync(file, JSON.stringify({ ...announced, url: stranger.url, pid: process.pid }));
  expect((await runCli(["call", "ECHO", "hi"], { env })).stdout).toBe("hi\n");
  expect(requests).toEqual([]);
}, 90_000);

/** Starts a run with no tasks, and gives a function that tells what it has printed. */
function outputOfRun(env) {
  const run = spawnCli(["work", "run", "--", "true"], { env, cwd: temporaryFolder() });
  let output = "";
  for (const stream of [run.stdout, run.stderr]) stream.on("data", (piece) => (output += piece));
  return () => output;
}

test("a run that outlives its server sends nothing to the program that takes the port", async () => {
  const { env, storage, child, url } = await spawnServer();
  const output = outputOfRun(env);
  await eventually(output).toContain("Started 1 worker");
  await killServer(child.pid);
  const requests = [];
  const stranger = createServer((request, response) => {
    requests.push(request.url);
    response.destroy();
  }).listen(new URL(url).port, "127.0.0.1");
  onTestFinished(() => void stranger.close());
  await eventually(output).toContain("has gone away");
  await spawnServer([], { storage });
  await eventually(output).toContain("is back");
  expect(requests).toEqual([]);
}, 90_000);

test("a run goes on when the server that GRAMMAR_URL names comes back", async () => {
  const { env, storage, child, url } = await spawnServer();
  const output = outputOfRun({ ...env, GRAMMAR_URL: url });
  await eventually(output).toContain("Started 1 worker");
  await killServer(child.pid);
  await eventually(output).toContain("has gone away");
  await spawnServer(["--port", new URL(url).port], { storage });
  await eventually(output).toContain("is back");
}, 90_000);

test("a new server keeps the announcement of one that listens, though it cannot see its process", async () => {
  const { storage } = await spawnServer();
  const file = join(storage.data, "server.json");
  const unseen = JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), pid: 2 ** 30 });
  writeFileSync(file, unseen);
  await spawnServer([], { storage });
  expect(readFileSync(file, "utf8")).toBe(unseen);
}, 90_000);

test("a command finds the server where it cannot tell when a process started", async () => {
  const { env, url } = await spawnServer();
  // As on macOS inside another program's sandbox: there is no /proc, and `ps` cannot run.
  const withoutProc = join(temporaryFolder(), "without-proc.cjs");
  writeFileSync(
    withoutProc,
    `const fs = require("node:fs"), { existsSync } = fs;
    fs.existsSync = (path) => !String(path).startsWith("/proc") && existsSync(path);
    require("node:module").syncBuiltinESMExports();`,
  );
  const blind = { ...env, PATH: "/nowhere", NODE_OPTIONS: `--require ${withoutProc}` };
  expect((await runCli(["status"], { env: blind })).stdout).toContain(url);
}, 90_000);

test("another program with the server's old port and process id gets no token, and is no obstacle", async () => {
  const credentials = [];
  const stranger = await startUpstream((request, response) => {
    credentials.push(request.headers.authorization);
    response.end("hello");
  });
  const { storage, launch, server } = await connected(new URL(stranger.url).port);
  writeFileSync(join(storage.data, "server.json"), JSON.stringify({ url: stranger.url, pid: process.pid }));
  expect(await echo(await launch())).toBe("hi");
  expect(server().url).not.toBe(stranger.url);
  expect(credentials.filter(Boolean)).toEqual([]);
}, 90_000);

test(
  "a relay follows a server that moves, and restarts a killed one without repeating its call",
  { tags: "stress" },
  async () => {
    const workspace = temporaryFolder();
    const flags = ["--allow-exec", "--workspace", workspace, "--scope", "act row:LOCAL_EXEC"];
    const { storage, launch, server } = await connected(await freePort(), ...flags);
    const client = await launch();
    const marks = join(workspace, "marks");
    const call = client.callTool({
      name: "DISPATCH",
      arguments: { key: "LOCAL_EXEC", args: ["echo ran >> marks; sleep 3"] },
    });
    const failure = call.catch((error) => error);
    await eventually(() => existsSync(marks)).toBe(true);
    await killServer(server().pid);
    expect((await failure).message).toMatch(/whether it took effect/);
    expect(await echo(client)).toBe("hi");
    expect(readFileSync(marks, "utf8")).toBe("ran\n");

    await killServer(server().pid);
    const moved = await spawnServer([], { storage });
    expect(await echo(client)).toBe("hi");
    expect(server().pid).toBe(moved.child.pid);
  },
  90_000,
);

test(
  "a client that is killed while the server starts leaves it to the next",
  { tags: "stress" },
  async () => {
    const port = await freePort();
    const { storage, env, launch } = await connected(port);
    const impatient = spawnCli(["mcp"], { env: { ...env, GRAMMAR_PORT: `${port}` } });
    await eventually(() =>
      ["start.pid", "server.json"].some((file) => existsSync(join(storage.data, file))),
    ).toBe(true);
    impatient.kill("SIGKILL");
    expect(await echo(await launch())).toBe("hi");
    expect(readFileSync(join(storage.data, "server.log"), "utf8").trim().split("\n")).toHaveLength(1);
  },
  90_000,
);

test("a server that cannot start says why", async () => {
  const env = {
    ...envOf(await newStorage()),
    GRAMMAR_PORT: "0",
    GRAMMAR_WORKSPACE: join(temporaryFolder(), "gone"),
  };
  expect(await runCli(["mcp"], { env })).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/gone is not a folder/),
  });
});
