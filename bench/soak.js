// Steady mixed traffic at a fixed rate, while the server's resident memory is sampled.
//
// `-- --minutes N` and `--rate N` set its length and pace. The traffic is ECHO, search, MCP calls to a stdio server, an
// http row, object reads and writes, failures, new tokens and new connections. Every answer is checked, and the memory
// is read from `ps` every two seconds.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import { asOwner, machine, OWNER_KEY, percentile, startGrammar } from "./harness.js";
import { echoCallers, openConnection } from "./load.js";
import { toolCallers } from "./mcp-callers.js";

const options = { minutes: { type: "string", default: "10" }, rate: { type: "string", default: "100" } };
const [minutes, rate] = ["minutes", "rate"].map((name) => Number(parseArgs({ options }).values[name]));
if (!(minutes > 0 && rate > 0)) throw new Error("--minutes and --rate take numbers above 0.");
const SAMPLE_MS = 2000;

async function residentMb(pid) {
  const { stdout } = await promisify(execFile)("ps", ["-o", "rss=", "-p", `${pid}`]);
  return Number(stdout) / 1024;
}

/** Least squares, in MB a minute. */
function slopeOf(samples) {
  const mean = (pick) => samples.reduce((sum, sample) => sum + pick(sample), 0) / samples.length;
  const [minute, mb] = [mean((each) => each.minute), mean((each) => each.mb)];
  return (
    mean((each) => (each.minute - minute) * (each.mb - mb)) / mean((each) => (each.minute - minute) ** 2)
  );
}

function check(actual, expected) {
  if (actual !== expected) throw new Error(`Expected ${expected}, and got ${actual}.`);
}

/** Each kind of call as `[share of the calls, step]`. A step checks its answer. */
async function prepareTraffic(grammar, upstreamUrl) {
  const mint = async (scope) => (await asOwner(grammar, "TOKEN_MINT", { scope })).token;
  const args = [fileURLToPath(new URL("stdio-echo.js", import.meta.url))];
  await asOwner(grammar, "DIR_IMPORT_MCP", { name: "up", server: { command: process.execPath, args } });
  const content = "# WHAT: Say a word back.\n# ARGS: $1 = word";
  await asOwner(grammar, "DIR_PUT", { key: "SAY", type: "http", target: `GET ${upstreamUrl}/$1`, content });
  const [echoToken, mcpToken] = [await mint("row:ECHO"), await mint("provider:up")];
  const echo = await echoCallers(grammar.url, echoToken)();
  const openSession = toolCallers(`${grammar.url}/mcp`, "UP_ECHO_WRITE", mcpToken);
  const session = await openSession();
  const failing = await openConnection(`${grammar.url}/api/dispatch`);
  const errorOf = async (body) =>
    JSON.parse((await failing.post(`x-terminal-key: ${OWNER_KEY}\r\n`, body)).body).error;
  async function useOnce(open, word) {
    const caller = await open();
    check(await caller.echo(word), word);
    caller.close();
  }
  const path = "db:soak.md";
  let hash = (await asOwner(grammar, "OBJECT_MUTATE", [path, "new", "word"])).current_hash;
  return [
    [0.35, async (word) => check(await echo.echo(word), word)],
    [0.2, async (word) => check(await session.echo(word), word)],
    [0.1, async (word) => check((await asOwner(grammar, "SAY", [word])).word, word)],
    [
      0.1,
      async (word) =>
        check((await asOwner(grammar, "DIR_SEARCH", { q: `sql query ${word}` })).rows.length > 0, true),
    ],
    [
      0.05,
      async (word) => {
        hash = (await asOwner(grammar, "OBJECT_MUTATE", { path, current_hash: hash, content: word }))
          .current_hash;
      },
    ],
    [
      0.05,
      async () => check((await asOwner(grammar, "OBJECT_READ", { path })).content.startsWith("word"), true),
    ],
    [
      0.08,
      async (word, count) =>
        count % 2
          ? check(await errorOf(`{"key":"NO_${count}"}`), "unknown_key")
          : check(await errorOf(`{${word}`), "bad_request"),
    ],
    [0.03, async (word) => useOnce(echoCallers(grammar.url, await mint("row:ECHO")), word)],
    [0.01, (word) => useOnce(openSession, word)],
  ];
}

const upstream = createServer(({ url }, response) =>
  response.setHeader("content-type", "application/json").end(JSON.stringify({ word: url.slice(1) })),
).listen(0, "127.0.0.1");
await once(upstream, "listening");
const grammar = await startGrammar();
try {
  const traffic = await prepareTraffic(grammar, `http://127.0.0.1:${upstream.address().port}`);
  console.log(`${machine()}. ${minutes} minutes at about ${rate} calls a second.`);
  const started = performance.now();
  const minuteNow = () => (performance.now() - started) / 60_000;
  async function repeat(everyMs, step) {
    for (let count = 0; minuteNow() < minutes; count++) {
      await step(count);
      await sleep(Math.max(0, started + (count + 1) * everyMs - performance.now()));
    }
  }
  const samples = [];
  let steps = 0;
  await Promise.all([
    repeat(SAMPLE_MS, async () => samples.push({ minute: minuteNow(), mb: await residentMb(grammar.pid) })),
    repeat(
      60_000 * Math.min(1, minutes),
      (count) => count && console.error(`${count} min: ${Math.round(samples.at(-1).mb)} MB`),
    ),
    ...traffic.map(([share, step]) =>
      repeat(1000 / (rate * share), (count) => step(`word${steps++}`, count)),
    ),
  ]);
  const byMinute = Array.from({ length: Math.ceil(minutes) }, (_, index) => {
    const sizes = samples
      .filter(({ minute }) => Math.floor(minute) === index)
      .map(({ mb }) => Math.round(mb));
    return { minute: index + 1, "median MB": percentile(sizes, 0.5), "most MB": Math.max(...sizes) };
  });
  console.table(byMinute);
  const { total } = await asOwner(grammar, "RECEIPT_LIST", { limit: 1 });
  const slope = slopeOf(samples.filter(({ minute }) => minute >= minutes / 2));
  console.log(`${steps} checked steps left ${total} receipts. Second half: ${slope.toFixed(2)} MB a minute.`);
} finally {
  await grammar.stop();
  upstream.close().closeAllConnections();
}
