import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { SqliteConnection } from "../../dist/hosts/node/sqlite/connection.js";
import { LOGS, TOKEN_USES } from "./traffic.js";

/** Long enough for a few heartbeats, which end the calls that were cut short. */
const SETTLING_MS = 20_000;
const OBJECT_FILE = /[\da-f]{64}\.sqlite$/;

/** Reads behind the servers' backs, so that no cache can hide a loss. */
async function openReader(database, { GRAMMAR_DATA, GRAMMAR_DATABASE_URL }) {
  if (database !== "postgres") {
    const name =
      database === "sqlite"
        ? "grammar.db"
        : readdirSync(GRAMMAR_DATA, { recursive: true }).find((path) => OBJECT_FILE.test(path));
    const file = new SqliteConnection(join(GRAMMAR_DATA, name), { readOnly: true });
    return { all: async (sql) => file.all(sql), close: () => file.close() };
  }
  const client = new pg.Client({ connectionString: GRAMMAR_DATABASE_URL });
  await client.connect();
  return { all: async (sql) => (await client.query(sql)).rows, close: () => client.end() };
}

/** Compares what the callers were told with what is stored, and adds each difference to `problems`. */
export async function check({ database, traffic, servers, cli, env, problems }) {
  const none = (what, found) => {
    if (found.length > 0) problems.push(`${what}: ${found.length}, such as ${JSON.stringify(found[0])}`);
  };
  const { all, close } = await openReader(database, env);
  try {
    const running = () => all("select id, key from receipts where state = 'running'");
    // A Durable Object starts, and so ends the calls that were cut short, only when it is first asked for something.
    for (const { url } of servers) await fetch(`${url}/healthz`);
    for (const end = Date.now() + SETTLING_MS; Date.now() < end && (await running()).length > 0; )
      await sleep(200);
    none("Calls left running", await running());
    await checkKeys(traffic, none);
    const receipts = await all("select id, key, actor, state from receipts");
    for (const each of [checkReceipts, checkObjects, checkRows, checkTokens, checkTasks])
      await each({ traffic, told: traffic.told, receipts, all, none });
    await promisify(execFile)(process.execPath, [cli, "audit", "verify"], {
      env: { ...env, GRAMMAR_URL: servers[0].url },
    }).catch(({ stdout, stderr }) => problems.push(`The chain does not verify: ${stdout}${stderr}`));
    const interrupted = receipts.filter(({ state }) => state === "interrupted").length;
    return { receipts: receipts.length, interrupted };
  } finally {
    await close();
  }
}

const absent = (wanted, stored) => {
  const held = new Set(stored);
  return wanted.filter((each) => !held.has(each));
};
const repeated = (values) => values.toSorted().filter((value, index, sorted) => value === sorted[index - 1]);
const successes = (receipts, key) => receipts.filter((each) => each.key === key && each.state === "ok");
const unequal = (stored, receipts) => (stored === receipts ? [] : [{ stored, receipts }]);

async function checkKeys({ told, upstream, servers }, none) {
  // A key whose every answer was a success needs no more asking.
  const unsettled = told.keys.filter(({ answers }) => !answers.every(({ ok }) => ok));
  for (const server of servers) for (const { send, answers } of unsettled) answers.push(await send(server));
  const receiptsOf = ({ answers }) => new Set(answers.filter(({ ok }) => ok).map(({ receipt }) => receipt));
  none(
    "Idempotency keys that no longer get a receipt",
    unsettled.filter(({ answers }) => !answers.at(-1).receipt),
  );
  none(
    "Idempotency keys with two successful receipts",
    told.keys.filter((key) => receiptsOf(key).size > 1),
  );
  none(
    "Requests that reached the upstream twice",
    [...upstream.timesSeen].filter(([, times]) => times > 1),
  );
}

async function checkReceipts({ told, receipts, all, none }) {
  const states = new Map(receipts.map(({ id, state }) => [id, state]));
  none("Acknowledged receipts that are missing", absent([...told.receipts.keys()], states.keys()));
  none(
    "Receipts that differ from their answers",
    [...told.receipts].filter(
      ([id, ok]) => states.has(id) && ok !== undefined && ok !== (states.get(id) === "ok"),
    ),
  );
  none(
    "Receipts that differ from the chain",
    await all(`select r.id from receipts r left join audit a on a.seq = r.seq
      where a.seq is null or a.receipt != r.id or a.state != r.state`),
  );
}

async function checkObjects({ told, receipts, all, none }) {
  const logs = (await all("select path, content from objects")).filter(({ path }) => LOGS.includes(path));
  const lines = logs.flatMap(({ content }) => content.split("\n").filter(Boolean));
  const versions = (await all("select receipt from object_versions where path like 'db:log-%'")).map(
    ({ receipt }) => receipt,
  );
  const writes = successes(receipts, "OBJECT_MUTATE").map(({ id }) => id);
  none("Acknowledged object writes that are missing", absent(told.lines, lines));
  none("Object writes applied twice", repeated(lines));
  none("Object versions without a receipt", absent(versions, writes));
  none("Receipts without their object version", absent(writes, versions));
  none("Objects that differ from their receipts", unequal(lines.length + LOGS.length, writes.length));
}

async function checkRows({ told, receipts, all, none }) {
  const keys = (await all("select key from directory where key like 'PAIR%'")).map(({ key }) => key);
  const halves = (pairs) => pairs.flatMap((pair) => [`${pair}_A`, `${pair}_B`]);
  none("Acknowledged rows that are missing", absent(halves(told.pairs), keys));
  none("Imports half applied", absent(halves(keys.map((key) => key.slice(0, -2))), keys));
  none(
    "Imports that differ from their receipts",
    unequal(keys.length / 2, successes(receipts, "DIR_IMPORT").length),
  );
}

async function checkTokens({ told, receipts, all, none }) {
  const tokens = await all("select id, uses_left from tokens where uses is not null");
  const calls = new Map();
  for (const { actor } of successes(receipts, "ECHO")) calls.set(actor, (calls.get(actor) ?? 0) + 1);
  none(
    "Acknowledged tokens that are missing",
    absent(
      told.tokens,
      tokens.map(({ id }) => id),
    ),
  );
  none(
    "Tokens that differ from their receipts",
    unequal(tokens.length, successes(receipts, "TOKEN_MINT").length),
  );
  none(
    "Tokens with more calls than uses spent",
    tokens.filter(({ id, uses_left }) => uses_left < 0 || calls.get(id) > TOKEN_USES - uses_left),
  );
}

async function checkTasks({ told, all, none }) {
  const tasks = await all(`select t.task_id, t.state, r.state as submission, k.id as lease
    from tasks t left join receipts r on r.id = t.submission left join tokens k on k.id = t.lease_id`);
  const completed = tasks.filter(({ state }) => state === "completed");
  const ids = (some) => some.map(({ task_id }) => task_id);
  none("Acknowledged tasks that are missing", absent(told.tasks, ids(tasks)));
  none("Accepted tasks that are not completed", absent(told.completed, ids(completed)));
  none("Tasks accepted twice", repeated(told.completed));
  none(
    "Tasks completed without a receipt",
    completed.filter(({ submission }) => submission !== "ok"),
  );
  none(
    "Tasks leased without a token",
    tasks.filter(({ state, lease }) => state === "leased" && !lease),
  );
}
