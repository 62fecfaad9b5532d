// Throughput of one node and of three on one throwaway PostgreSQL, what bounds it, and how soon a row spreads.
//
// fsync is on. A run gives medians of three interleaved rounds of 1.5 s.
//
// A batch of receipts is one statement and one round trip. PostgreSQL holds the chain's lock only while it hashes and
// inserts, which is about a third of its work on a batch of eight, and waits for the disk afterwards. What three nodes
// lose on the same two cores is batch size: each commit carries a third as many calls, and costs PostgreSQL about two
// thirds as much.
import { mkdtempSync, rmSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { startCluster } from "../test/support/postgres-cluster.js";
import { asOwner, expectReceipts, machine, percentile, startGrammar } from "./harness.js";
import { echoCallers, round } from "./load.js";

const CALLERS = 48;
const ROUNDS = 3;
const ROUND_MS = 1500;
const ROW_CHANGES = 10;

const median = (values) => percentile(values, 0.5);
const percent = (share) => `${Math.round(share * 100)}%`;
const cpuTime = (kinds) =>
  cpus().reduce((sum, { times }) => kinds.reduce((all, kind) => all + times[kind], sum), 0);
const cpuTimes = () => ({ busy: cpuTime(["user", "nice", "sys", "irq"]), idle: cpuTime(["idle"]) });

/** One round, with how busy the cores were, how often a node waited for the chain's lock, and calls a commit. */
async function watchedRound(nodes, token, observer) {
  const one = async (sql) => Number(Object.values((await observer.query(sql)).rows[0])[0]);
  // An append is two transactions: one links the entries, and the next waits for the disk.
  const transactions = async () => (await one("select pg_snapshot_xmax(pg_current_snapshot())::text")) / 2;
  const [before, committed, waits] = [cpuTimes(), await transactions(), []];
  let result;
  const load = round((index) => echoCallers(nodes[index % nodes.length].url, token)(), CALLERS, ROUND_MS);
  const watch = async () => {
    for (; !result; await sleep(25)) waits.push(await one("select count(*) from pg_locks where not granted"));
  };
  await Promise.all([load.then((measured) => (result = measured)), watch()]);
  const after = cpuTimes();
  const [busy, idle] = [after.busy - before.busy, after.idle - before.idle];
  return {
    ...result,
    busy: busy / (busy + idle),
    waiting: waits.filter(Boolean).length / waits.length,
    batch: result.calls / ((await transactions()) - committed),
  };
}

/** From a write's answer on one node until a search on each finds the row. */
async function timeToSpread(nodes, index) {
  const word = `quince${"abcdefghij"[index]}x`;
  const key = word.toUpperCase();
  const finds = async (node) =>
    JSON.stringify(await asOwner(node, "DIR_SEARCH", [word])).includes(`"${key}"`);
  // This leaves each node's copy as fresh as it can be, which is the worst case.
  await Promise.all(nodes.map(finds));
  const row = { key, type: "http", target: "GET http://127.0.0.1/", content: `# WHAT: Peel a ${word}.` };
  await asOwner(nodes[index % nodes.length], "DIR_PUT", row);
  const written = performance.now();
  for (const node of nodes) {
    while (!(await finds(node))) {
      if (performance.now() - written > 10_000) throw new Error(`${key} never reached ${node.url}.`);
      await sleep(10);
    }
  }
  return performance.now() - written;
}

const folder = mkdtempSync(join(tmpdir(), "grammar-bench-"));
const undo = [() => rmSync(folder, { recursive: true, force: true })];
try {
  const cluster = await startCluster(folder);
  undo.push(cluster.stop);
  const connectionString = `${cluster.url}/postgres`;
  const start = async () => {
    const node = await startGrammar({ GRAMMAR_DATABASE_URL: connectionString });
    undo.push(node.stop);
    return node;
  };
  const nodes = await Promise.all([start(), start(), start()]);
  const observer = new pg.Client({ connectionString });
  await observer.connect();
  undo.push(() => observer.end());
  const { token, id } = await asOwner(nodes[0], "TOKEN_MINT", { scope: "row:ECHO" });
  const results = { 1: [], 3: [] };
  let calls = 0;
  for (let index = -1; index < ROUNDS; index++) {
    for (const count of [3, 1]) {
      const result = await watchedRound(nodes.slice(0, count), token, observer);
      calls += result.calls;
      if (index >= 0) results[count].push(result);
    }
  }
  console.log(
    `${machine()}, PostgreSQL with fsync, ${CALLERS} callers. The targets are 0.9 of one node, and under 20% waiting.`,
  );
  console.table(
    Object.entries(results).map(([count, rounds]) => {
      const of = (measure) => median(rounds.map((each) => each[measure]));
      return {
        nodes: Number(count),
        "calls/s": Math.round(of("rate")),
        "of one node": Number((of("rate") / median(results[1].map(({ rate }) => rate))).toFixed(2)),
        "p50 ms": Number(of("p50").toFixed(1)),
        "p99 ms": Number(of("p99").toFixed(1)),
        "calls a commit": Number(of("batch").toFixed(1)),
        "cores busy": percent(of("busy")),
        "waiting for the chain": percent(of("waiting")),
      };
    }),
  );
  await expectReceipts(nodes[0], id, calls);
  const times = [];
  for (let index = 0; index < ROW_CHANGES; index++) times.push(await timeToSpread(nodes, index));
  const [usual, worst] = [median(times), Math.max(...times)].map(Math.round);
  console.log(`A new row was in every node's search after ${usual} ms, ${worst} ms at worst (target: 1000).`);
  console.log(`Load: ${loadavg()[0].toFixed(1)}.`);
} finally {
  for (const step of undo.reverse()) await step();
}
