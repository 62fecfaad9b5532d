import { once } from "node:events";
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { afterAll, describe, expect, inject, test } from "vitest";
import { startWorkerd } from "../../deploy/cloudflare/workerd.js";
import { pin, post, putArticle } from "../support/articles.js";
import { clientOf } from "../support/client.js";
import {
  AWAY,
  eventually,
  faultyRoute,
  joinMachine,
  LINGER,
  lingering,
  machineNamed,
  moveRow,
  shell,
} from "../support/machine.js";
import { putToolRows, stdioUpstream } from "../support/mcp-upstream.js";
import { BRANCH, commitFiles } from "../support/night.js";
import { isRunning } from "../support/processes.js";
import { block } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";
import { leaseAs, PASSES } from "../support/work.js";

/** workerd drops an object 10 s after its last timer. Any request would keep it, so there is nothing to poll. */
const ASLEEP_MS = 16_000;
const CHORES_MS = 2500;
const KEYS = { TERMINAL_KEY: "o".repeat(48), GRAMMAR_VAULT_KEY: "v".repeat(48) };

const cleanUps = [];
const cleanUp = (step) => cleanUps.unshift(step);

afterAll(async () => {
  for (const step of cleanUps) await step();
});

/** `seen` gives the objects started, the alarms rung and the writes made since it was last asked. */
async function start(variables = {}, data = temporaryFolder(cleanUp)) {
  const wrapper = fileURLToPath(new URL("./watched-worker.js", import.meta.url));
  const { url, close } = await startWorkerd({
    bundle: inject("bundle"),
    wrapper,
    data,
    variables: { ...KEYS, GRAMMAR_LOG_LEVEL: "error", ...variables },
  });
  cleanUp(close);
  const keyless = clientOf(url);
  const owner = clientOf(url, { "x-terminal-key": KEYS.TERMINAL_KEY });
  return { ...owner, keyless, data, kill: close, seen: () => keyless.get("/seen") };
}

async function withMachine(server, options = {}) {
  const workspace = temporaryFolder(cleanUp);
  const machine = await joinMachine(server, ["--allow-exec", "--workspace", workspace], {
    cleanUp,
    ...options,
  });
  await moveRow(server, "LOCAL_EXEC", "laptop");
  await putToolRows(server, "MOCK", stdioUpstream(), ["whoami"], { machine: "laptop" });
  return { ...machine, workspace };
}

const createTask = (server, task_id, more = {}) =>
  server.result("TASK_CREATE", { task_id, objective: "Do it.", acceptance: [PASSES], ...more });
const stateOf = async (server, receipt) => (await server.result("RECEIPT_GET", { id: receipt })).state;

describe.concurrent("an object that sleeps", { timeout: 120_000 }, () => {
  test("keeps its machine, and a wake that changes nothing writes nothing", async () => {
    const server = await start({ GRAMMAR_LIMIT: "machine_silence_seconds=9", GRAMMAR_NOTIFY: "ECHO" });
    const machine = await withMachine(server);
    await server.result("NOTIFY_SET", { row: "off" });
    await server.request(
      "POST",
      "/mcp",
      { jsonrpc: "2.0", id: 1, method: "ping" },
      { accept: "application/json, text/event-stream" },
    );
    await sleep(CHORES_MS);
    expect((await server.seen()).writes).not.toContain("alarm");

    await sleep(ASLEEP_MS);
    expect(await server.keyless.get("/healthz")).toMatchObject({ ok: true });
    await sleep(CHORES_MS);
    expect(await server.seen()).toEqual({ starts: 1, alarms: 0, writes: [] });

    expect(await shell(server, "echo awake")).toMatchObject({ result: "awake\n" });
    expect(await server.result("MOCK_WHOAMI", {})).toHaveProperty("pid");
    await createTask(server, "here", { machine: "laptop", acceptance: [{ command: "test -f done" }] });
    const git = commitFiles(machine.workspace, { README: "A shop.\n" });
    const { client } = await leaseAs(server, { machines: ["laptop"], branch: BRANCH });
    commitFiles(machine.workspace, { done: "yes" });
    const commit = git("rev-parse", "HEAD");
    expect(await client.request("POST", "/api/work/task/here/submit", { commit })).toMatchObject({
      accepted: true,
    });
    expect(git("show", `${BRANCH}:done`)).toBe("yes");
    expect(machine.said().match(/Joined /g)).toHaveLength(1);
    expect(await server.result("NOTIFY_GET", {})).toMatchObject({ row: null });
  });

  test("is woken by its alarm to end a lease and held calls, and tells the owner with no request", async () => {
    const chat = await startUpstream(undefined, cleanUp);
    const server = await start({ GRAMMAR_LIMIT: "approval_seconds=22", GRAMMAR_NOTIFY: "CHAT" });
    const content = block({ ARGS: "$1 = text" }, '{"text": "$1"}');
    await server.putRow({ key: "CHAT", type: "http", target: `POST ${chat.url}/chat`, content });
    await createTask(server, "slow");
    const hold = async (ttl) => {
      const agent = await mint(server, "act", { approve: ["row:ECHO"], ttl });
      return (await agent.dispatch({ key: "ECHO", body: "later" })).receipt;
    };
    const [lapsing, orphaned] = [await hold(3600), await hold(20)];
    await leaseAs(server, { ttl: 21 });
    await eventually(() => expect(chat.requests).toHaveLength(2));
    await sleep(CHORES_MS);
    await server.seen();
    await server.result("ECHO", "a call moves no alarm");
    await sleep(CHORES_MS);
    expect((await server.seen()).writes).not.toContain("alarm");

    await sleep(ASLEEP_MS);
    const [writes, starts] = [[], []];
    await eventually(async () => {
      const seen = await server.seen();
      writes.push(...seen.writes);
      starts.push(seen.starts);
      expect(writes.filter((sql) => sql.startsWith('update "receipts" set "expires_at"'))).toHaveLength(2);
      expect(writes.join()).toContain('update "tasks"');
    });
    expect(starts).toContain(1);
    expect([await stateOf(server, lapsing), await stateOf(server, orphaned)]).toEqual(["expired", "denied"]);
    expect((await server.get("/api/work/task/slow")).task.state).toBe("open");
  });

  test("stays awake while a limit by the minute counts, for which a stranger causes no write", async () => {
    const [guessed, rated] = [await start({ GRAMMAR_LIMIT: "auth_failures_per_minute=2" }), await start()];
    const agent = await mint(rated, "act", { rate: 1 });
    const guess = () => clientOf(guessed.url, { authorization: "Bearer guess" }).dispatch({ key: "ECHO" });
    await guessed.result("ECHO", "ready");
    await sleep(CHORES_MS);
    await guessed.seen();
    await agent.result("ECHO", "once");
    expect([(await guess()).error, (await guess()).error]).toEqual(["unauthorized", "unauthorized"]);
    await sleep(ASLEEP_MS);
    expect(await guess()).toMatchObject({ error: "rate_limited" });
    expect(await agent.dispatch({ key: "ECHO", body: "twice" })).toMatchObject({ error: "rate_limited" });
    expect(await guessed.seen()).toEqual({ starts: 0, alarms: 0, writes: [] });
  });

  test("keeps the day's totals, and records no more refusals of one who has run out", async () => {
    const server = await start();
    const agent = await mint(server, "act", { allowance: 1000 });
    await agent.result("ECHO", "all of it");
    const refusals = [];
    for (let call = 0; call < 21; call++) refusals.push(await agent.dispatch({ key: "ECHO", body: "more" }));
    expect(refusals.filter(({ receipt }) => receipt)).toHaveLength(20);
    await sleep(ASLEEP_MS);
    await server.seen();
    expect(await agent.dispatch({ key: "ECHO", body: "more" })).toMatchObject({ limit: "allowance" });
    expect(await server.seen()).toEqual({ starts: 1, alarms: 0, writes: [] });
  });

  test("takes no more comments from one stranger than a small part of a day's writes", async () => {
    const server = await start({ GRAMMAR_LIMIT: "keyless_writes_per_minute=1000" });
    const { blocks } = await putArticle(server, "open", "Say what you think.\n");
    const comment = (body) => post(server.keyless, "comment", { ...pin(blocks[0]), body });
    const answers = [];
    while (answers.length < 256 && answers.at(-1)?.ok !== false)
      answers.push(await comment(`${answers.length}`));
    expect(answers.at(-1)).toMatchObject({ limit: "visitor_bytes_per_day" });
  });

  test("finds that a machine went silent meanwhile, and when", async ({ onTestFinished }) => {
    const server = await start({ GRAMMAR_LIMIT: "machine_silence_seconds=6" });
    const route = await faultyRoute(server.url, onTestFinished);
    await withMachine(server, { url: route.url });
    const joinedAt = new Date().toISOString();
    await sleep(2 * CHORES_MS);
    route.dropPackets();
    route.leadTo((await startUpstream(() => new Response(null, { status: 502 }), cleanUp)).url);
    const droppedAt = new Date(Date.now() + 1000).toISOString();
    await server.seen();
    await sleep(ASLEEP_MS);
    expect(await shell(server, "true")).toMatchObject(AWAY);
    expect((await server.seen()).starts).toBe(1);
    const { connected, seen_at } = await machineNamed(server);
    expect([connected, seen_at > joinedAt, seen_at < droppedAt]).toEqual([false, true, true]);
  });

  test("stays awake for a machine's MCP server, until that has been idle too long", async () => {
    const server = await start({ GRAMMAR_LIMIT: "upstream_idle_seconds=4" });
    await withMachine(server);
    await putToolRows(server, "KEPT", stdioUpstream({}, { idle_seconds: 60 }), ["whoami"], {
      machine: "laptop",
    });
    const whoami = (prefix) => server.result(`${prefix}_WHOAMI`, {});
    const [kept, idle] = [await whoami("KEPT"), await whoami("MOCK")];
    await sleep(ASLEEP_MS);
    expect([isRunning(kept.pid), isRunning(idle.pid)]).toEqual([true, false]);
    expect((await whoami("KEPT")).pid).toBe(kept.pid);
  });

  test("sleeps once an MCP client has closed its stream", async () => {
    const server = await start();
    const headers = { "x-terminal-key": KEYS.TERMINAL_KEY, accept: "text/event-stream" };
    const [stream] = await once(get(`${server.url}/mcp`, { headers }), "response");
    expect(stream.statusCode).toBe(200);
    await sleep(CHORES_MS);
    stream.on("error", () => {}).socket.resetAndDestroy();
    await server.seen();
    await sleep(ASLEEP_MS);
    await server.keyless.get("/healthz");
    expect((await server.seen()).starts).toBe(1);
  });

  test("that was dropped in a call marks it interrupted, and has the machine end it", async () => {
    const server = await start();
    const machine = await withMachine(server);
    shell(server, LINGER).catch(() => {});
    const [process] = await lingering(machine.workspace);
    const { receipts } = await server.get("/api/receipts?key=LOCAL_EXEC", { "x-forget": "yes" });
    expect(receipts).toMatchObject([{ state: "interrupted" }]);
    await eventually(() => expect(isRunning(process)).toBe(false));
    expect(await shell(server, "echo again")).toMatchObject({ result: "again\n" });
    expect(machine.said().match(/Joined /g)).toHaveLength(1);
  });

  test("asks its model nothing at a wake, and its first search still goes by meaning", async () => {
    const vectorOf = (text) => (/umbrella|forecast/.test(text) ? [1, 0, 0] : [0, 1, (text.length % 7) / 70]);
    const model = await startUpstream(
      ({ body }) => ({
        data: JSON.parse(body).input.map((text, index) => ({ index, embedding: vectorOf(text) })),
      }),
      cleanUp,
    );
    const server = await start({ GRAMMAR_EMBEDDINGS: `${model.url}/v1`, GRAMMAR_EMBEDDINGS_MODEL: "topics" });
    await server.putRow({
      key: "SKY",
      type: "fn",
      target: "echo",
      content: block({ WHAT: "Give the forecast." }),
    });
    await eventually(() => expect(model.requests.map(({ body }) => body).join()).toContain("forecast"));
    await sleep(CHORES_MS + ASLEEP_MS);
    await server.seen();
    const asked = model.requests.length;
    await server.keyless.get("/healthz");
    await sleep(CHORES_MS);
    expect(await server.seen()).toEqual({ starts: 1, alarms: 0, writes: [] });
    expect(model.requests).toHaveLength(asked);
    expect((await server.result("DIR_SEARCH", "umbrella")).rows).toMatchObject([{ key: "SKY" }]);
  });

  test("prunes when a payload is old enough", async () => {
    const retention = { GRAMMAR_RETAIN_DAYS: "0.05" };
    const first = await start(retention);
    const { receipt } = await first.dispatch({ key: "ECHO", body: "a passing thought" });
    await eventually(async () => expect((await first.seen()).writes).toContain("alarm"));
    expect(JSON.stringify(await first.result("RECEIPT_GET", receipt))).toContain("a passing thought");
    await first.kill();
    const later = await start({ ...retention, CLOCK_AHEAD_MS: String(3 * 3600_000) }, first.data);
    await later.keyless.get("/healthz");
    await eventually(async () =>
      expect((await later.seen()).writes.join()).toContain('delete from "payloads"'),
    );
    expect(JSON.stringify(await later.result("RECEIPT_GET", receipt))).not.toContain("a passing thought");
  });

  test("says why it cannot start, and keeps its alarm through a restart", async () => {
    const first = await start();
    await createTask(first, "slow");
    await leaseAs(first, { ttl: 12 });
    await sleep(CHORES_MS);
    await first.kill();
    const wrong = await start({ GRAMMAR_VAULT_KEY: "w".repeat(48) }, first.data);
    const refusal = await wrong.keyless.get("/healthz");
    expect(refusal.http.status).toBe(503);
    expect(refusal.message).toContain("The vault key is not the one");
    await wrong.kill();
    const right = await start({}, first.data);
    await eventually(async () => expect((await right.seen()).writes.join()).toContain('update "tasks"'));
  });
});
