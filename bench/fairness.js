// An honest caller's waits beside each hostile one, on a new server each time. It reads memory from /proc.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { CASES, Caller } from "./fairness-cases.js";
import { asOwner, machine, percentile, startGrammar } from "./harness.js";

const MB = 1024 * 1024;
const HEAP_MB = 512;
const RESIDENT_MB = 1024;
const ATTACK_MS = 2500;
/** How long the last honest calls have to be answered. */
const GRACE_MS = 1000;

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

/** Calls on a schedule, without waiting for answers: a caller that waited would count a long stall only once. */
async function honestWaits({ call, everyMs }) {
  const calls = [];
  const answers = [];
  for (const end = performance.now() + ATTACK_MS; performance.now() < end; await sleep(everyMs)) {
    const each = { sent: performance.now() };
    answers.push(
      call(calls.push(each)).then((status) => Object.assign(each, { status, at: performance.now() })),
    );
  }
  await Promise.race([Promise.all(answers), sleep(GRACE_MS)]);
  return {
    waits: calls.map(({ sent, at = performance.now() }) => at - sent),
    failed: calls.filter(({ status }) => !(status < 300)).length,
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
    const { token } = await asOwner(server, "TOKEN_MINT", { scope: "row:ECHO" });
    const echo = { everyMs: 10, call: () => honest.dispatch(token, '{"key":"ECHO","body":"hello"}') };
    const { attack, victim = echo } = await CASES[name]({ server, scale, honest, hostile });
    for (let count = 1; count <= 20; count++) await victim.call(-count);
    const diskBefore = megabytesIn(server.data);
    sampling = setInterval(sample, 100);
    const measuring = honestWaits(victim);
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
