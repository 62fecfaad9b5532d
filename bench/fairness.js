// An honest caller's waits beside each hostile one, on a new server each time. It reads memory from /proc.
//
// `-- --only NAME` runs one case. The server has a 512 MB heap. The honest caller has its own process, and sends ECHO
// every 10 ms without waiting for answers. In `suggestions` it is the owner, who writes an article every 50 ms. The
// 99th percentile of so few calls is nearly their longest wait.
//
// Callers take turns at the serving thread, which leaves two causes of long waits:
// - A flood of connections. At ten times the size, `minting`, `stalled-readers` and `suggestions` open 1,500, 980 and
//   300 at once. The system hands them over in order, and each takes about a millisecond to accept and refuse. The
//   honest caller needs a new connection whenever its earlier calls are still out, and waits behind them all.
// - A step that cannot be divided. `emit` stores and sends megabytes, `refused-calls` parses a text of 2 MB, and
//   `inbox` and `stalled-readers` read a large answer from the database.
//
// The waits beside `select`, `keyless-body`, `gzip` and `dependents` have not been profiled.
import { fork } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { CASES, Caller } from "./fairness-cases.js";
import { machine, percentile, startGrammar } from "./harness.js";

const MB = 1024 * 1024;
const HEAP_MB = 512;
const RESIDENT_MB = 1024;

const { only } = parseArgs({ options: { only: { type: "string" } } }).values;
if (only && !CASES[only]) throw new Error(`--only takes one of: ${Object.keys(CASES).join(", ")}.`);

/** Gives 0 for a process that has ended. */
function peakMegabytes(pid) {
  try {
    return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) / 1024;
  } catch {
    return 0;
  }
}

const megabytesIn = (folder) =>
  readdirSync(folder, { recursive: true }).reduce(
    (sum, name) => sum + (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0) / MB,
    0,
  );

/** Resolves once the honest caller has warmed up, with a function that starts its calls and gives their waits. */
async function startHonest({ url }, kind, signal) {
  const child = fork(new URL("./fairness-honest.js", import.meta.url), [url, kind]);
  signal.addEventListener("abort", () => child.kill());
  const exited = new AbortController();
  child.once("exit", () => exited.abort());
  const reply = async () => (await once(child, "message", { signal: exited.signal }))[0];
  await reply();
  return () => {
    child.send("go");
    return reply();
  };
}

async function measure(name, scale) {
  const server = await startGrammar({
    GRAMMAR_LOG_LEVEL: "error",
    NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}`,
  });
  const ended = new AbortController();
  const peak = { memory: 0, disk: 0 };
  let isKilled = false;
  const kill = () => {
    if (!isKilled && peakMegabytes(server.pid) > 0) process.kill(server.pid, "SIGKILL");
    isKilled = true;
  };
  const sample = () => {
    peak.memory = Math.max(peak.memory, peakMegabytes(server.pid));
    peak.disk = Math.max(peak.disk, megabytesIn(server.data));
    if (peak.memory > RESIDENT_MB) kill();
  };
  process.once("exit", kill);
  let sampling;
  try {
    const [honest, hostile] = [new Caller(server, ended.signal), new Caller(server, ended.signal)];
    const { attack, victim = "echo" } = await CASES[name]({ server, scale, honest, hostile });
    const honestWaits = await startHonest(server, victim, ended.signal);
    const diskBefore = megabytesIn(server.data);
    sampling = setInterval(sample, 100);
    const measuring = honestWaits();
    attack();
    const { waits, failed } = await measuring;
    sample();
    const hasDied = isKilled || peakMegabytes(server.pid) === 0;
    return [
      name,
      `× ${scale}`,
      `${percentile(waits, 0.99).toFixed(0)} ms`,
      `${failed} of ${waits.length}`,
      `${peak.memory.toFixed(0)} MB${hasDied ? ", and died" : ""}`,
      `${Math.max(0, peak.disk - diskBefore).toFixed(1)} MB`,
      [...hostile.outcomes].map(([status, count]) => `${count} × ${status}`).join(", "),
    ];
  } finally {
    clearInterval(sampling);
    ended.abort();
    process.off("exit", kill);
    kill();
    await server.stop();
  }
}

const printRow = (cells) => console.log(`| ${cells.join(" | ")} |`);
const HEADINGS = [
  "Case",
  "Size",
  "99th percentile",
  "Failed",
  "Peak memory",
  "Disk added",
  "The hostile caller got",
];
printRow(HEADINGS);
console.log(`|${"---|".repeat(HEADINGS.length)}`);
for (const name of only ? [only] : Object.keys(CASES))
  for (const scale of name === "alone" ? [1] : [1, 10]) printRow(await measure(name, scale));
console.log(`\n${machine()}, load ${loadavg()[0].toFixed(1)}, ${process.uptime().toFixed(0)} s in all`);
