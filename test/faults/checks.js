import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { SqliteConnection } from "../../dist/hosts/node/sqlite/connection.js";
import { within } from "./client.js";
import { absent } from "./compare.js";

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
export async function check(kinds, { database, client, servers, cli, env, problems }) {
  const none = (what, found) => {
    if (found.length > 0) problems.push(`${what}: ${found.length}, such as ${JSON.stringify(found[0])}`);
  };
  const { all, close } = await openReader(database, env);
  try {
    const running = () => all("select id, key from receipts where state = 'running'");
    // A Durable Object starts, and so ends the calls that were cut short, only when it is first asked for something.
    for (const { url } of servers) await fetch(`${url}/healthz`);
    await Promise.all(Object.values(kinds).map((kind) => kind.settle?.(all)));
    await within(SETTLING_MS, async () => (await running()).length === 0, 200);
    none("Calls left running", await running());
    const receipts = await all("select id, key, actor, state, parent, task from receipts");
    const stored = { receipts, all, none };
    await checkReceipts(client.receipts, stored);
    const counts = {};
    for (const [name, kind] of Object.entries(kinds)) counts[name] = await kind.check(stored);
    await promisify(execFile)(process.execPath, [cli, "audit", "verify"], {
      env: { ...env, GRAMMAR_URL: servers[0].url },
    }).catch(({ stdout, stderr }) => problems.push(`The chain does not verify: ${stdout}${stderr}`));
    const interrupted = receipts.filter(({ state }) => state === "interrupted").length;
    return { receipts: receipts.length, interrupted, ...counts };
  } finally {
    await close();
  }
}

async function checkReceipts(told, { receipts, all, none }) {
  const states = new Map(receipts.map(({ id, state }) => [id, state]));
  none("Acknowledged receipts that are missing", absent([...told.keys()], states.keys()));
  none(
    "Receipts that differ from their answers",
    [...told].filter(([id, ok]) => states.has(id) && ok !== undefined && ok !== (states.get(id) === "ok")),
  );
  none(
    "Receipts that differ from the chain",
    await all(`select r.id from receipts r left join audit a on a.seq = r.seq
      where a.seq is null or a.receipt != r.id or a.state != r.state`),
  );
  none(
    "Receipts whose parent is missing",
    receipts.filter(({ parent }) => parent && !states.has(parent)),
  );
}
