// The server against Cloudflare's limits: its size, start, memory and wakes, and the rows that each call is billed for.
//
// It imports the real descriptions with `grammar import`, and then adds copies of their rows. Times are the CPU time of
// workerd's thread. Memory is V8's heap and buffers, from the inspector, and a peak is sampled between tasks with its
// garbage. A wrapper around the object adds up the rows that its cursors report, index entries and alarms included.
// Calls are measured at 15,000 rows, and imported rows on the way to 2,014.
//
// A receipt's seven written rows are its entry, its payload, its own row and four indexes. After a wake, the statistics
// read again up to 5,000 receipts that their saved figures lack. A wake takes ten quiet seconds, so a day has at most
// 8,640. The free plan also allows 100,000 requests and 13,000 GB-s a day, and an object that never sleeps uses 11,060.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { bundle, wasmBeside } from "../deploy/cloudflare/bundle.js";
import { definitionOf } from "../dist/kernel/rows/row.js";
import { startMetered } from "./cloudflare-server.js";
import { asOwner, CLI, machine, OWNER_KEY, percentile } from "./harness.js";
import { copyOf } from "./scale-folders.js";

if (!process.env.GRAMMAR_TEST_DATA) {
  console.log("Skipped: set GRAMMAR_TEST_DATA to the folder that holds openapi/.");
  process.exit();
}

const DESCRIPTIONS = join(process.env.GRAMMAR_TEST_DATA, "openapi");
const FREE_A_DAY = { requests: 100_000, written: 100_000, read: 5_000_000 };
const LARGE = 15_000;
const BATCH = 100;
const CALLS = 20;
const WAKES = 3;
/** Long enough for the chores that follow a write. */
const SETTLE_MS = 6000;

const scratch = mkdtempSync(join(tmpdir(), "grammar-bench-"));
const script = await bundle(join(scratch, "worker.js"));
let server = await startMetered(script, join(scratch, "data"));
const mock = createServer(({ url }, response) =>
  response.end(url === "/openai.yaml" ? readFileSync(join(DESCRIPTIONS, "openai.yaml")) : "{}"),
);
await once(mock.listen(0, "127.0.0.1"), "listening");
const mockUrl = `http://127.0.0.1:${mock.address().port}`;

const sizes = {};
const bills = {};
const rounded = (figure) => Number(figure.toPrecision(3));
function note(measure, rows, figure) {
  sizes[measure] = { ...sizes[measure], [`${rows} rows`]: rounded(figure) };
}

function bill(name, { read, written }, times = 1, requests = times) {
  const spent = { requests, written, read };
  const [days, limit] = Object.entries(FREE_A_DAY)
    .map(([limit, most]) => [spent[limit] / most, limit])
    .sort(([first], [second]) => second - first)[0];
  bills[name] = {
    written: rounded(written / times),
    read: rounded(read / times),
    "free a day": Math.floor(times / days),
    limit,
  };
}

const sql = (text) => asOwner(server, "D1_QUERY", { sql: text });
const countRows = async () => (await sql("SELECT COUNT(*) AS n FROM directory"))[0].n;
const echo = () => asOwner(server, "ECHO", { text: "hello" });

async function search() {
  const { rows } = await asOwner(server, "DIR_SEARCH", { q: "send an email" });
  if (rows.length !== 5) throw new Error(`The search found ${rows.length} rows.`);
}

async function indexStored() {
  const stored = "coalesce((SELECT value ->> 'version' FROM settings WHERE name = 'search_index'), 0)";
  const behind = `SELECT 1 FROM directory_changes WHERE version > ${stored} LIMIT 1 OFFSET 49`;
  while ((await sql(behind)).length > 0) await sleep(2000);
}

async function importReal() {
  execFileSync("tar", ["-xzf", join(DESCRIPTIONS, "digitalocean.tar.gz"), "-C", scratch]);
  for (const name of readdirSync(DESCRIPTIONS)) {
    const [provider] = name.split(/[.-]/);
    const file = name.endsWith(".tar.gz")
      ? join(scratch, "specification", "DigitalOcean-public.v2.yaml")
      : join(DESCRIPTIONS, name);
    const flags = ["--provider", provider, "--base-url", `${mockUrl}/${provider}`, "--json"];
    const env = { GRAMMAR_URL: server.url, TERMINAL_KEY: OWNER_KEY, GRAMMAR_DATA: scratch };
    await promisify(execFile)(process.execPath, [CLI, "import", "openapi", file, ...flags], { env });
  }
  await indexStored();
}

/** Adds copies of the real rows under made-up providers. */
async function growTo(rows, realRows) {
  const real = [];
  while (real.length < realRows) {
    const from = `FROM directory WHERE instr(target, '${mockUrl}') AND provider <> 'bench' ORDER BY hash`;
    real.push(...(await sql(`SELECT * ${from} LIMIT 250 OFFSET ${real.length}`)));
  }
  const wanted = rows - (await countRows());
  for (let done = 0; done < wanted; done += BATCH) {
    const copies = Array.from({ length: Math.min(BATCH, wanted - done) }, (_, index) => {
      const record = real[(done + index) % real.length];
      // A key has at most 64 characters, and a copy's is three longer.
      const short = {
        ...record,
        key: record.key.length > 61 ? `K${record.hash.slice(0, 9).toUpperCase()}` : record.key,
      };
      short.content = record.content.replaceAll(record.key, short.key);
      const copy = definitionOf(copyOf(short, 1 + Math.floor((done + index) / real.length)));
      return { ...copy, output_schema: JSON.parse(record.output_schema) };
    });
    const { skipped } = await asOwner(server, "DIR_MERGE", { source: "copies", rows: copies });
    if (skipped.length > 0) throw new Error(`A copy was skipped: ${JSON.stringify(skipped[0])}`);
  }
  await search();
  await indexStored();
}

async function browse() {
  const { session, proof } = await asOwner(server, "SESSION_START", {});
  const headers = { cookie: `grammar_session=${session}`, "x-session-proof": proof };
  for (const path of [
    "/console",
    "/console/directory",
    "/console/directory?q=email",
    "/console/receipts",
    "/api/directory",
  ]) {
    const response = await fetch(server.url + path, { headers });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  }
}

async function measureWakes(rows) {
  const median = (costs, measure) =>
    percentile(
      costs.map((cost) => cost[measure]),
      0.5,
    );
  const [starts, cold, warm] = [[], [], []];
  const callThenSearch = async () => {
    const [call, found] = [await server.costOf(echo), await server.costOf(search)];
    return { ...call, search: call.cpu + found.cpu, searchRead: found.read };
  };
  for (let turn = 0; turn < WAKES; turn++) {
    await server.close();
    server = await startMetered(script, join(scratch, "data"));
    starts.push(server.startMs);
    cold.push(await callThenSearch());
    await server.drop();
    warm.push(await callThenSearch());
  }
  note("workerd's start with the script, CPU ms", rows, percentile(starts, 0.5));
  note("wake and a call in a new isolate, CPU ms", rows, median(cold, "cpu"));
  note("  and then a search", rows, median(cold, "search"));
  note("wake and a call in a used isolate, CPU ms", rows, median(warm, "cpu"));
  note("  and then a search ", rows, median(warm, "search"));
  note("rows read by a wake and a call", rows, median(warm, "read"));
  note("rows read by the first search after it", rows, median(warm, "searchRead"));
  await browse();
  note("memory after searching and browsing, MB", rows, await server.memoryAtRest());
}

async function measureImportByAddress(rows) {
  const args = { provider: "again", base_url: mockUrl, url: `${mockUrl}/openai.yaml`, dry_run: true };
  const peak = await server.peakDuring(async () => {
    const { added } = await asOwner(server, "DIR_IMPORT_OPENAPI", args);
    if (added.length !== 288) throw new Error(`The import would add ${added.length} rows.`);
  });
  note("peak while it converts 3 MB of YAML, MB", rows, peak);
}

async function measureCalls() {
  const content =
    "# WHAT: Post.\n# WHEN_TO_USE: measuring.\n# ARGS: none\n# EX: [POST][/POST]\n# TESTS: nothing.";
  await asOwner(server, "DIR_PUT", {
    key: "POST",
    type: "http",
    target: `POST ${mockUrl}/`,
    content,
    provider: "bench",
  });
  const { token } = await asOwner(server, "TOKEN_MINT", { scope: "act" });
  const headers = { authorization: `Bearer ${token}` };
  async function call(key, args) {
    const body = JSON.stringify({ key, args });
    const answer = await (
      await fetch(`${server.url}/api/dispatch`, { method: "POST", headers, body })
    ).json();
    if (!answer.ok) throw new Error(`${key}: ${answer.message}`);
  }
  const calls = {
    "a call that reads": () => call("ECHO", { text: "hello" }),
    "a search": () => call("DIR_SEARCH", { q: "send an email" }),
    "a call that writes outside": () => call("POST", {}),
    "a new object": (index) =>
      asOwner(server, "OBJECT_MUTATE", { path: `db:${index}`, content: "x", current_hash: "new" }),
  };
  for (const [name, run] of Object.entries(calls)) {
    await run("first");
    const cost = await server.costOf(async () => {
      for (let index = 0; index < CALLS; index++) await run(index);
    });
    bill(name, cost, CALLS);
  }
  await sleep(SETTLE_MS);
  await server.drop();
  bill(
    "a wake alone",
    await server.costOf(() => fetch(`${server.url}/healthz`).then(() => sleep(SETTLE_MS))),
  );
  await server.drop();
  bill(
    "a wake, a search and the chores after",
    await server.costOf(() => calls["a search"]().then(() => sleep(SETTLE_MS))),
  );
}

try {
  const shipped = await countRows();
  let importing;
  const peak = await server.peakDuring(async () => {
    importing = await server.costOf(importReal);
  });
  const realRows = (await countRows()) - shipped;
  bill("an imported row", importing, realRows, 0);
  note("peak while importing, MB", realRows, peak);
  await measureWakes(realRows);
  await measureImportByAddress(realRows);
  note("peak while importing, MB", LARGE, await server.peakDuring(() => growTo(LARGE, realRows)));
  await measureWakes(LARGE);
  await measureImportByAddress(LARGE);
  await measureCalls();
} finally {
  const { length } = gzipSync(Buffer.concat([script, wasmBeside(script)].map((file) => readFileSync(file))));
  console.log(`${machine()}. The Worker and its script engine are ${rounded(length / 2 ** 20)} MB gzipped.`);
  console.table(sizes);
  console.table(bills);
  await server.close();
  mock.close();
  rmSync(scratch, { recursive: true, force: true });
}
