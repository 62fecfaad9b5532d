// What grows with the directory: start, memory, search, dispatch, and other callers' waits during long work.
//
// The directories are kept in the temporary folder for the next run. A server builds and stores each one's index, and
// then starts, searches over HTTP and dispatch are timed, interleaved.
//
// The waits are not single stalls: in a profile of building and saving the index, the longest step took 30 ms. A call
// needs several passes of the event loop, each of which also does a slice of the work, and Node accepts only one new
// connection in a pass. Building and loading come just after a start, when no code is optimised yet, so the waits
// during building are as long at 2,000 rows. Loading is mostly reading the index's parts, making an object for each
// row, and collecting garbage.
//
// An import by row converts its description on a thread of its own. The serving thread then checks and writes the rows
// in batches, and its longest step is reading a description that was sent as text.
import { execFile, execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { asOwner, CLI, machine, OWNER_KEY, percentile, startProgram } from "./harness.js";
import { echoCallers, openConnection, round } from "./load.js";
import { envOf, folderOf, forgetIndex, indexStored, NOWHERE, realRecords } from "./scale-folders.js";

const DATA = process.env.GRAMMAR_TEST_DATA;
if (!DATA) {
  console.log("Skipped: set GRAMMAR_TEST_DATA to the folder that holds openapi/ and search/.");
  process.exit();
}

const RECEIPTS = 1_000_000;
const STARTS = 5;
const DISPATCH_ROUNDS = 5;
const ROUND_MS = 1000;
const REST_MS = 1000;
const CALL_EVERY_MS = 10;
const LARGE_DESCRIPTION = join(DATA, "openapi", "openai.yaml");
const QUERIES = readFileSync(join(DATA, "search", "short-queries.jsonl"), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line).q);

const table = [];
const note = (measure, rows, figure, target) =>
  table.push({ measure, rows, figure: Number(figure.toPrecision(3)), ...(target && { target }) });
const medianOf = (results, measure) =>
  percentile(
    results.map((result) => result[measure]),
    0.5,
  );

const running = new Set();
async function serve(data) {
  const server = await startProgram([CLI, "serve", "--json", "--port", "0"], envOf(data));
  running.add(server);
  return { ...server, data, stop: () => running.delete(server) && server.stop() };
}

async function echo(server) {
  const answer = await asOwner(server, "ECHO", { text: "hello" });
  if (answer !== "hello") throw new Error(`A wrong echo: ${answer}`);
}

/** On a slow machine the first search can time out. Indexing goes on, so it is asked again, and the wait counts. */
async function searchOnce(server) {
  const search = () => asOwner(server, "DIR_SEARCH", { q: "send an email" });
  const { rows } = await search().catch((error) => {
    if (!error.message.includes("did not finish")) throw error;
    return search();
  });
  if (rows.length !== 5) throw new Error(`The search found ${rows.length} rows.`);
}

/** Calls at a fixed rate whether or not answers come, so that a stall counts once for each caller that it delays. */
async function waitsDuring(server, work) {
  const waits = [];
  const timer = setInterval(() => {
    const sent = performance.now();
    waits.push(echo(server).then(() => performance.now() - sent));
  }, CALL_EVERY_MS);
  await work().finally(() => clearInterval(timer));
  const all = await Promise.all(waits);
  return { p99: percentile(all, 0.99), longest: percentile(all, 1) };
}

function noteWaits(work, rows, { p99, longest }) {
  note(`others' p99 during ${work}, ms`, rows, p99, 50);
  note("  and their longest wait, ms", rows, longest);
}

/** The first start of a new version, which builds the index and stores it. */
async function measureIndexing({ rows, data }) {
  await forgetIndex(data);
  const server = await serve(data);
  await echo(server);
  noteWaits("indexing", rows, await waitsDuring(server, () => searchOnce(server)));
  noteWaits("saving the index", rows, await waitsDuring(server, () => indexStored(data)));
  await server.stop();
}

async function startOnce(data) {
  const started = performance.now();
  const seconds = () => (performance.now() - started) / 1000;
  const server = await serve(data);
  await echo(server);
  const call = seconds();
  await searchOnce(server);
  const search = seconds();
  await sleep(REST_MS);
  const memory = Number(execFileSync("ps", ["-o", "rss=", "-p", String(server.pid)])) / 1024;
  await server.stop();
  return { call, search, memory };
}

async function measureStarts(sizes) {
  const results = sizes.map(() => []);
  for (let turn = 0; turn < STARTS; turn++)
    for (const [index, { data }] of sizes.entries()) results[index].push(await startOnce(data));
  for (const [index, { rows, seconds, megabytes }] of sizes.entries()) {
    note("start to first call, s", rows, medianOf(results[index], "call"), seconds);
    note("start to first search, s", rows, medianOf(results[index], "search"), seconds);
    note("memory at rest, MB", rows, medianOf(results[index], "memory"), megabytes);
  }
  const [smaller, larger] = results.map((result) => medianOf(result, "search"));
  note("start to first search, over the smaller", sizes[1].rows, larger / smaller, 1.5);
}

async function searchPass({ url }) {
  const { post, close } = await openConnection(`${url}/api/dispatch`);
  const times = [];
  let found = 0;
  for (const q of QUERIES) {
    const sent = performance.now();
    const { body } = await post(
      `x-terminal-key: ${OWNER_KEY}\r\n`,
      JSON.stringify({ key: "DIR_SEARCH", args: { q } }),
    );
    times.push(performance.now() - sent);
    const { ok, result } = JSON.parse(body);
    if (!ok) throw new Error(`The search for ${q} failed: ${body}`);
    if (result.rows.length > 0) found++;
  }
  if (found < 0.9 * QUERIES.length) throw new Error(`Only ${found} searches found anything.`);
  close();
  return { p95: percentile(times, 0.95) };
}

async function measureSearch(sizes) {
  const results = sizes.map(() => []);
  for (const { server } of sizes) await searchPass(server);
  for (let turn = 0; turn < 3; turn++)
    for (const [index, { server }] of sizes.entries()) results[index].push(await searchPass(server));
  for (const [index, { rows, ms }] of sizes.entries())
    note("search p95, ms", rows, medianOf(results[index], "p95"), ms);
}

async function measureDispatch(small, large) {
  const { total } = await asOwner(large, "RECEIPT_LIST", { limit: 1 });
  if (total < RECEIPTS)
    throw new Error(`The large folder has only ${total} receipts. Delete it, and run again.`);
  const subjects = [];
  for (const server of [small, large]) {
    const { token } = await asOwner(server, "TOKEN_MINT", { scope: "row:ECHO" });
    const open = echoCallers(server.url, token);
    await round(open, 32, 2 * ROUND_MS);
    subjects.push({ open, rounds: [] });
  }
  for (let turn = 0; turn < DISPATCH_ROUNDS; turn++)
    for (const { open, rounds } of subjects) rounds.push(await round(open, 32, ROUND_MS));
  const [baseline, rate] = subjects.map(({ rounds }) => medianOf(rounds, "rate"));
  note("dispatch by 32 callers, calls/s", 1000, baseline);
  note("  with a million receipts", 100_000, rate);
  note("  as a share of the first", 100_000, rate / baseline, 0.9);
}

async function measureImports(server, rows) {
  const imports = {
    async "grammar import"() {
      const args = [
        "import",
        "openapi",
        LARGE_DESCRIPTION,
        "--provider",
        "one",
        "--base-url",
        NOWHERE,
        "--json",
      ];
      const env = { ...envOf(server.data), GRAMMAR_URL: server.url };
      return JSON.parse((await promisify(execFile)(process.execPath, [CLI, ...args], { env })).stdout);
    },
    DIR_IMPORT_OPENAPI: () =>
      asOwner(server, "DIR_IMPORT_OPENAPI", {
        provider: "two",
        base_url: NOWHERE,
        text: readFileSync(LARGE_DESCRIPTION, "utf8"),
      }),
  };
  for (const [name, run] of Object.entries(imports)) {
    const waits = await waitsDuring(server, async () => {
      const { added } = await run();
      if (added.length < 200) throw new Error(`${name} added only ${added.length} rows.`);
      await searchOnce(server);
    });
    noteWaits(name, rows, waits);
  }
}

const real = await realRecords(join(DATA, "openapi"));
const scratch = mkdtempSync(join(tmpdir(), "grammar-bench-"));
async function copyOf(rows) {
  const copy = join(scratch, String(rows));
  cpSync(await folderOf(real, rows), copy, { recursive: true });
  return copy;
}

try {
  // The largest is used in place, and only gains receipts and an index.
  const largest = await folderOf(real, 100_000, RECEIPTS);
  const [smallest, usual, middling] = [await copyOf(1000), await copyOf(2000), await copyOf(15_000)];
  await measureIndexing({ rows: 2000, data: usual });
  await measureIndexing({ rows: 15_000, data: middling });
  await measureIndexing({ rows: 100_000, data: largest });
  await measureStarts([
    { rows: 2000, data: usual, seconds: 1, megabytes: 150 },
    { rows: 100_000, data: largest, seconds: 3, megabytes: 600 },
  ]);
  const [small, middle, large] = [await serve(smallest), await serve(middling), await serve(largest)];
  await echo(large);
  noteWaits("loading the index", 100_000, await waitsDuring(large, () => searchOnce(large)));
  await measureSearch([
    { rows: 15_000, server: middle, ms: 5 },
    { rows: 100_000, server: large, ms: 25 },
  ]);
  await measureDispatch(small, large);
  await measureImports(middle, 15_000);
} finally {
  console.log(`${machine()}, SQLite`);
  console.table(table);
  await Promise.all([...running].map(({ stop }) => stop()));
  rmSync(scratch, { recursive: true, force: true });
}
