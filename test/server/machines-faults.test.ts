/** @module-tag stress */

import { once } from "node:events";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { freePort } from "../support/free-port.js";
import { startProxy } from "../support/loopback.js";
import {
  AWAY,
  addMachine,
  CUT_OFF,
  eventually,
  faultyRoute,
  joinMachine,
  LINGER,
  lingering,
  machineNamed,
  moveRow,
  shell,
  spawnMachine,
} from "../support/machine.js";
import { putToolRows, stdioUpstream } from "../support/mcp-upstream.js";
import { isRunning } from "../support/processes.js";
import { startServer } from "../support/server.js";
import { onPostgres, runSql, temporaryFolder } from "../support/storage.js";

/** For what the kind of database has no part in. */
const onSqlite = test.skipIf(onPostgres);
const KEY = { "idempotency-key": "once" };
const ended = (...names) => eventually(() => expect(names.filter(isRunning)).toEqual([]));
const works = (client) =>
  eventually(async () => expect(await shell(client, "echo back")).toMatchObject({ ok: true }));

/** A machine on which a command and an MCP call are both under way, asked through `caller`. */
async function busyMachine(caller, url = caller.url) {
  const workspace = temporaryFolder();
  const flags = ["--allow-exec", "--workspace", workspace];
  const machine = await joinMachine(caller, flags, { url });
  await moveRow(caller, "LOCAL_EXEC", "laptop");
  await putToolRows(caller, "MOCK", stdioUpstream(), ["whoami", "wait", "waiting"], { machine: "laptop" });
  const { pid } = await caller.result("MOCK_WHOAMI", {});
  const calls = Promise.allSettled([
    shell(caller, LINGER, KEY),
    caller.dispatch({ key: "MOCK_WAIT", args: { name: "a" } }),
  ]).then((settled) => settled.map(({ value }) => value));
  const [command] = await lingering(workspace);
  await eventually(async () => expect((await caller.result("MOCK_WAITING", {})).waiting).toEqual(["a"]));
  async function nothingWasRepeated(client) {
    await works(client);
    expect(await shell(client, LINGER, KEY)).toMatchObject({ ...CUT_OFF, repeated: true });
    expect((await client.result("MOCK_WAITING", {})).waiting).toEqual([]);
    expect(await lingering(workspace)).toEqual([command]);
  }
  return { ...machine, flags, calls, processes: [pid, command], nothingWasRepeated };
}

test("a killed machine leaves no process, its calls read as cut off, and it comes back with its kept token", async () => {
  const server = await startServer();
  const machine = await busyMachine(server);
  machine.child.kill("SIGKILL");
  for (const answer of await machine.calls) {
    expect(answer).toMatchObject(CUT_OFF);
    expect(await server.result("RECEIPT_GET", answer.receipt)).toMatchObject({
      state: "interrupted",
      machine: "laptop",
    });
  }
  await ended(...machine.processes);
  // Failing so often would have made a process back off.
  for (let count = 0; count < 8; count++)
    expect(await server.dispatch({ key: "MOCK_WHOAMI" })).toMatchObject({ ...AWAY, away: true });
  expect(await machineNamed(server)).toMatchObject({ connected: false, seen_at: expect.any(String) });

  const elsewhere = spawnMachine("http://127.0.0.1:1", undefined, [], { data: machine.data });
  expect([await elsewhere.exited, elsewhere.said()]).toEqual([
    1,
    expect.stringContaining("No machine's token"),
  ]);
  const again = spawnMachine(server.url, undefined, machine.flags, {
    data: machine.data,
    env: { GRAMMAR_TOKEN: "" },
  });
  await again.joined();
  await machine.nothingWasRepeated(server);
  const { pid } = await server.result("MOCK_WHOAMI", {});
  again.child.kill("SIGTERM");
  expect([await again.exited, isRunning(pid)]).toEqual([0, false]);
  await verifiedChain(server);
});

onSqlite("when the server is killed the machine ends its processes, and joins the next one", async () => {
  const flags = ["--port", String(await freePort())];
  const first = await spawnServer(flags);
  const owner = clientOf(first.url, { "x-terminal-key": first.ownerKey });
  const machine = await busyMachine(owner);
  first.child.kill("SIGKILL");
  await ended(...machine.processes);
  await spawnServer(flags, { storage: first.storage });
  await machine.nothingWasRepeated(owner);
});

onSqlite(
  "both sides notice a link that drops packets, and a call that it never carried did not run",
  async () => {
    const server = await startServer({ limits: { machine_silence_seconds: 6 } });
    const route = await faultyRoute(server.url);
    const machine = await busyMachine(server, route.url);
    route.dropPackets();
    expect(await shell(server, LINGER)).toMatchObject(AWAY);
    expect(await machine.calls).toMatchObject([CUT_OFF, CUT_OFF]);
    await ended(...machine.processes);
    await machine.nothingWasRepeated(server);
  },
);

onSqlite("a join takes the place of a sleeping one, which gives up when it wakes", async () => {
  const server = await startServer({ limits: { machine_silence_seconds: 6 } });
  const sleeper = await joinMachine(server);
  sleeper.child.kill("SIGSTOP");
  try {
    await spawnMachine(server.url, sleeper.token, ["--allow-exec"]).joined();
  } finally {
    sleeper.child.kill("SIGCONT");
  }
  expect([await sleeper.exited, sleeper.said()]).toEqual([1, expect.stringContaining("already connected")]);
  expect(await machineNamed(server)).toMatchObject({ connected: true, allow_exec: true });
});

onSqlite("a server outlives the wait for a sleeping machine to end an MCP server", async () => {
  const server = await spawnServer();
  const owner = clientOf(server.url, { "x-terminal-key": server.ownerKey });
  const sleeper = await joinMachine(owner);
  await putToolRows(owner, "MOCK", stdioUpstream(), ["whoami"], { machine: "laptop" });
  const { pid } = await owner.result("MOCK_WHOAMI", {});
  sleeper.child.kill("SIGSTOP");
  try {
    server.child.kill("SIGTERM");
    expect(await once(server.child, "exit")).toEqual([0, null]);
  } finally {
    sleeper.child.kill("SIGCONT");
  }
  await ended(pid);
});

onSqlite(
  "a machine dials through the proxy that its environment names, and is warned of plain http",
  async () => {
    const [server, proxy] = await Promise.all([startServer({ allowHost: ["grammar.test"] }), startProxy()]);
    const host = `grammar.test:${new URL(server.url).port}`;
    const machine = spawnMachine(`http://${host}`, await addMachine(server), [], {
      env: { HTTP_PROXY: proxy.url },
    });
    await machine.joined();
    expect(proxy.seen).toEqual([`CONNECT ${host}`]);
    expect(machine.said()).toContain("Warning: over http");
  },
);

describe.runIf(onPostgres)("with a machine that is joined to another node", () => {
  async function twoNodes() {
    const holder = await spawnServer();
    const other = await spawnServer([], { storage: holder.storage });
    const [atHolder, atOther] = [holder, other].map(({ url }) =>
      clientOf(url, { "x-terminal-key": holder.ownerKey }),
    );
    return { holder, other, atHolder, atOther };
  }
  const RELAYS =
    "from pg_stat_activity where datname = current_database() and application_name like 'grammar node%'";

  test("calls pass whole and sealed, and removing the machine cuts its link", async () => {
    const { holder, atOther } = await twoNodes();
    const machine = await joinMachine(atOther, ["--allow-exec"], { url: holder.url });
    await moveRow(atOther, "LOCAL_EXEC", "laptop");
    expect(await machineNamed(atOther)).toMatchObject({ connected: true });

    const listener = new pg.Client({ connectionString: holder.storage.databaseUrl });
    await listener.connect();
    onTestFinished(() => listener.end());
    const heard = [];
    listener.on("notification", ({ payload }) =>
      heard.push(payload + Buffer.from(payload, "base64").toString("latin1")),
    );
    for (const { id } of await runSql(holder.storage, "select id from nodes"))
      await listener.query(`listen "grammar ${id}"`);
    const counts = await Promise.all(
      [1, 2, 3].map((step) => atOther.result("LOCAL_EXEC", `seq 1 ${step} 200000`)),
    );
    for (const [index, printed] of counts.entries()) {
      const expected = Array.from(
        { length: Math.ceil(200_000 / (index + 1)) },
        (_, at) => 1 + at * (index + 1),
      );
      expect(printed === `${expected.join("\n")}\n`).toBe(true);
    }
    expect(heard.length).toBeGreaterThan(500);
    expect(heard.join("")).not.toContain('"frame"');

    const second = spawnMachine(atOther.url, machine.token);
    expect([await second.exited, second.said()]).toEqual([1, expect.stringContaining("already connected")]);
    await atOther.request("DELETE", "/api/machines/laptop");
    expect([await machine.exited, machine.said()]).toEqual([1, expect.stringContaining("removed")]);
  });

  test("the death of that node cuts the calls, and the machine is away until it joins another", async () => {
    const { holder, other, atOther } = await twoNodes();
    const route = await faultyRoute(holder.url);
    const machine = await busyMachine(atOther, route.url);
    holder.child.kill("SIGKILL");
    expect(await machine.calls).toMatchObject([CUT_OFF, CUT_OFF]);
    expect(await shell(atOther, "true")).toMatchObject(AWAY);
    expect(await machineNamed(atOther)).toMatchObject({ connected: false });
    await ended(...machine.processes);
    route.leadTo(other.url);
    await machine.nothingWasRepeated(atOther);
  });

  test("the death of the calling node ends its processes on the machine", async () => {
    const { holder, other, atHolder, atOther } = await twoNodes();
    const machine = await busyMachine(atOther, holder.url);
    other.child.kill("SIGKILL");
    await ended(...machine.processes);
    await machine.nothingWasRepeated(atHolder);
  });

  test("a relay that loses messages cuts the calls, and then mends itself", async () => {
    const { holder, atOther } = await twoNodes();
    const machine = await busyMachine(atOther, holder.url);
    // Once is not enough, since no message need have been on its way.
    let answers = null;
    void machine.calls.then((given) => (answers = given));
    await eventually(async () => {
      await runSql(holder.storage, `select pg_terminate_backend(pid) ${RELAYS}`);
      expect(answers).toMatchObject([CUT_OFF, CUT_OFF]);
    });
    await ended(...machine.processes);
    await machine.nothingWasRepeated(atOther);
  });
});
