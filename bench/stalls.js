// How long one request holds the serving thread, on Node and in a Worker. Each case has a new server, and workerd
// enforces 128 MB. A stall is the most CPU time that the thread spends between two answers to /healthz, read from /proc.
//
// `-- --only NAME` runs the cases whose names start so, such as `node` or `worker, article`. A Worker's worst case is an
// article of link definitions, which takes the right to write articles. It reads large upstream answers in turn, so on
// a busy machine the last of twenty can time out.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { bundle } from "../deploy/cloudflare/bundle.js";
import { startWorkerd } from "../deploy/cloudflare/workerd.js";
import { asOwner, machine, OWNER_KEY, startGrammar } from "./harness.js";
import { NODE_CASES, send, WORKER_CASES } from "./stalls-cases.js";

const folder = mkdtempSync(join(tmpdir(), "grammar-bench-"));
let bundled;

async function startWorker() {
  bundled ??= await bundle(join(folder, "worker.js"));
  const variables = { TERMINAL_KEY: OWNER_KEY, GRAMMAR_VAULT_KEY: OWNER_KEY, GRAMMAR_LOG_LEVEL: "error" };
  const data = mkdtempSync(join(folder, "data-"));
  const { url, child, close } = await startWorkerd({ bundle: bundled, data, variables });
  return { url, pid: child.pid, stop: close };
}

async function measure(prepare, server) {
  const cpuMs = () => Number.parseInt(readFileSync(`/proc/${server.pid}/schedstat`, "utf8"), 10) / 1e6;
  try {
    await asOwner(server, "ARTICLE_PUT", { slug: "post", title: "Post", markdown: "One.\n", public: true });
    const run = await prepare(server);
    let [statuses, longest] = [undefined, 0];
    run()
      .catch((error) => [error.message])
      .then((all) => {
        statuses = all;
      });
    for (let last = cpuMs(); !statuses; ) {
      await send(server, "/healthz");
      const now = cpuMs();
      [longest, last] = [Math.max(longest, now - last), now];
    }
    return `${longest.toFixed(0)} ms | ${[...new Set(statuses)].join(", ")}`;
  } finally {
    await server.stop();
  }
}

const HOSTS = [
  ["node", () => startGrammar({ GRAMMAR_LOG_LEVEL: "error" }), NODE_CASES],
  ["worker", startWorker, WORKER_CASES],
];

const { only = "" } = parseArgs({ options: { only: { type: "string" } } }).values;
try {
  console.log("| Case | Longest stall | Answers |\n|---|---|---|");
  for (const [host, start, cases] of HOSTS)
    for (const [name, prepare] of Object.entries(cases))
      if (`${host}, ${name}`.startsWith(only))
        console.log(`| ${host}, ${name} | ${await measure(prepare, await start())} |`);
  console.log(`\n${machine()}, ${process.uptime().toFixed(0)} s in all`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
