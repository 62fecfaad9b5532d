// Dispatch of ECHO, with durable receipts, beside a bare Hono echo. Rounds are interleaved and medians reported.
import { fileURLToPath } from "node:url";
import { Client } from "undici";
import { machine, OWNER_KEY, percentile, startGrammar, startProgram } from "./harness.js";

const ROUNDS = 5;
const ROUND_MS = 2000;
const HEADERS = { "content-type": "application/json", "x-terminal-key": OWNER_KEY };

/** Undici's lowest-level call, so that the load generator is not what limits the baseline. */
function post(client, body) {
  return new Promise((resolve, reject) => {
    let text = "";
    client.dispatch(
      { method: "POST", path: "/api/dispatch", headers: HEADERS, body },
      {
        onRequestStart() {},
        onResponseData(_controller, chunk) {
          text += chunk;
        },
        onResponseEnd: () => resolve(JSON.parse(text)),
        onResponseError: (_controller, error) => reject(error),
      },
    );
  });
}

/** Each caller has one connection and waits for its answer, which is checked, before it calls again. */
async function round(url, callers) {
  const latencies = [];
  const started = performance.now();
  const caller = async (_, index) => {
    const client = new Client(url);
    for (let count = 0; performance.now() - started < ROUND_MS; count++) {
      const text = `hello ${index} ${count}`;
      const sent = performance.now();
      const answer = await post(client, `{"key":"ECHO","body":"${text}"}`);
      if (answer.result !== text) throw new Error(`A wrong answer: ${JSON.stringify(answer)}`);
      latencies.push(performance.now() - sent);
    }
    await client.close();
  };
  await Promise.all(Array.from({ length: callers }, caller));
  const rate = (latencies.length * 1000) / (performance.now() - started);
  return { calls: latencies.length, rate, p50: percentile(latencies, 0.5), p99: percentile(latencies, 0.99) };
}

const servers = {
  "bare Hono echo": await startProgram([fileURLToPath(new URL("bare-echo.js", import.meta.url))]),
  grammar: await startGrammar(),
};
const countReceipts = async () =>
  (await (await fetch(`${servers.grammar.url}/api/receipts?limit=1`, { headers: HEADERS })).json()).total;

try {
  console.log(`${machine()}, ${process.env.BENCH_DATABASE_URL ? "PostgreSQL" : "SQLite"}`);
  for (const { url } of Object.values(servers)) await round(url, 32);
  let expectedReceipts = await countReceipts();
  const table = [];
  for (const callers of [1, 32]) {
    const rounds = { "bare Hono echo": [], grammar: [] };
    for (let index = 0; index < ROUNDS; index++) {
      for (const [name, { url }] of Object.entries(servers)) rounds[name].push(await round(url, callers));
    }
    const median = (name, measure) =>
      percentile(
        rounds[name].map((result) => result[measure]),
        0.5,
      );
    for (const name of Object.keys(servers)) {
      table.push({
        server: name,
        callers,
        "calls/s": Math.round(median(name, "rate")),
        "p50 ms": Number(median(name, "p50").toFixed(2)),
        "p99 ms": Number(median(name, "p99").toFixed(2)),
        "of baseline": Number((median(name, "rate") / median("bare Hono echo", "rate")).toFixed(2)),
      });
    }
    expectedReceipts += rounds.grammar.reduce((sum, { calls }) => sum + calls, 0);
  }
  console.table(table);
  const stored = await countReceipts();
  if (stored !== expectedReceipts) throw new Error(`${expectedReceipts} calls left ${stored} receipts.`);
  console.log(`Each call left one receipt: ${stored} in all.`);
} finally {
  await Promise.all(Object.values(servers).map(({ stop }) => stop()));
}
