// Exports, verifies and backs up a long chain with the real command, each time under a small heap.
//
// The heap is 96 MB, and the export leaves payloads out.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { openSqlite } from "../dist/hosts/node/sqlite/store.js";
import { newId } from "../dist/kernel/hash.js";
import { newEntry, readHead } from "../dist/kernel/ledger/chain.js";
import { CLI, machine } from "./harness.js";

const ENTRIES = Number(process.argv[2] ?? 1_000_000);
const ENTRIES_A_COMMIT = 10_000;
const HEAP_MB = 96;
const REPORT_USAGE = `data:text/javascript,import { writeSync } from "node:fs";
  process.on("exit", () => writeSync(3, JSON.stringify(process.resourceUsage())));`;

const folder = mkdtempSync(join(tmpdir(), "grammar-bench-"));
const [data, exported, checkpoint] = ["data", "audit.jsonl", "checkpoint.json"].map((name) =>
  join(folder, name),
);

function grammar(...args) {
  const started = performance.now();
  const { status, stdout, stderr, output } = spawnSync(
    process.execPath,
    [`--max-old-space-size=${HEAP_MB}`, "--import", REPORT_USAGE, CLI, ...args, "--json", "--data", data],
    { env: { PATH: process.env.PATH }, stdio: ["ignore", "pipe", "pipe", "pipe"], encoding: "utf8" },
  );
  if (status !== 0) throw new Error(`grammar ${args.join(" ")} failed: ${stdout}${stderr}`);
  return { stdout, seconds: (performance.now() - started) / 1000, usage: JSON.parse(output[3]) };
}

async function growChain() {
  const store = await openSqlite(join(data, "grammar.db"));
  for (let { seq } = await readHead(store.db); seq < ENTRIES; seq += ENTRIES_A_COMMIT) {
    const drafts = Array.from({ length: Math.min(ENTRIES_A_COMMIT, ENTRIES - seq) }, (_, index) => ({
      actor: "owner",
      action: "call",
      subject: "ECHO",
      receipt: newId("inv"),
      state: "ok",
      input: JSON.stringify({ args: { text: `call ${seq + index}` } }),
      output: JSON.stringify(`call ${seq + index}`),
    }));
    const at = new Date().toISOString();
    await store.transaction(({ append }) => append(drafts.map((draft) => newEntry(draft, at))));
  }
  await store.close();
}

function measure(label, ...args) {
  const { stdout, seconds, usage } = grammar(...args);
  const result = JSON.parse(stdout);
  if ((result.chain ?? result).entries !== ENTRIES) throw new Error(`${label} missed entries: ${stdout}`);
  const cpuSeconds = (usage.userCPUTime + usage.systemCPUTime) / 1e6;
  console.log(
    `${label.padEnd(24)} ${seconds.toFixed(1)} s (${cpuSeconds.toFixed(1)} s of CPU), peak memory ${Math.round(usage.maxRSS / 1024)} MB, load ${loadavg()[0].toFixed(1)}`,
  );
}

try {
  console.log(`${machine()}; ${ENTRIES} entries on SQLite; heap limit ${HEAP_MB} MB`);
  // The first command makes the database and its signing key.
  grammar("audit", "checkpoint");
  await growChain();
  writeFileSync(checkpoint, grammar("audit", "checkpoint").stdout);
  measure("export", "audit", "export", "--output", exported);
  measure("verify FILE", "audit", "verify", exported, "--checkpoint", checkpoint);
  measure("verify the data folder", "audit", "verify", "--checkpoint", checkpoint);
  measure("backup", "backup", join(folder, "backup"));
  const megabytes = (file) => Math.round(statSync(file).size / 2 ** 20);
  console.log(
    `The export is ${megabytes(exported)} MB, and the database ${megabytes(join(data, "grammar.db"))} MB.`,
  );
} finally {
  rmSync(folder, { recursive: true, force: true });
}
