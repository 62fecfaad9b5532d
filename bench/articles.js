// Times articles of growing size, then other callers beside text that is built to be slow to parse.
//
// `-- 256` chooses the sizes, in KB. Warm views, edits and panels are medians of five. A put renders its blocks and
// waits up to five seconds for them, so the first view pays only for what is left. After a restart the first view loads
// the parser only if a block was edited since the put, and after an upgrade it renders every block.
import { readFileSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { CLI, machine, OWNER_KEY, percentile, startGrammar, startProgram } from "./harness.js";

const KB = 1024;
const SIZES = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [256, 512, 1024, 2048];

const section = (n) => `## Step ${n}

Before step ${n}, read [the guide](https://example.com/${n}) and check that **every node** answers. If one does not,
wait for 30 seconds and ask again. Write down what you saw, so that whoever comes next need not repeat the work.

- Drain node ${n} with \`drain --node ${n}\`, and wait until its queue is empty and its last job has been recorded.
- Restart node ${n}, then compare its version with the one that the release notes name for this week.

\`\`\`sh
status --node ${n} --wait 30
\`\`\`

| Node | State |
|---|---|
| ${n} | ready |

`;

function article(bytes) {
  let text = "";
  for (let n = bytes; text.length + section(n).length <= bytes; n++) text += section(n);
  return text;
}

const SLOW = {
  "nested quotes and lists": `${"> - ".repeat(12_000)}a`,
  "unmatched emphasis and brackets": `${"*a ".repeat(8000)}${"a_ ".repeat(8000)}${"[".repeat(8000)}${"](".repeat(8000)}`,
};

const first = await startGrammar();
let server = first;

async function timed(method, path, body) {
  const started = performance.now();
  const response = await fetch(server.url + path, {
    method,
    headers: { "x-terminal-key": OWNER_KEY, "content-type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const text = await response.text();
  return { ms: Math.round(performance.now() - started), status: response.status, text };
}

async function msOf(...request) {
  const { ms, status, text } = await timed(...request);
  if (status >= 300) throw new Error(`${request[1]} answered ${status}: ${text.slice(0, 300)}`);
  return ms;
}

/** The server's, in all of its threads. Linux gives it in hundredths of a second. */
function cpuMs() {
  if (process.platform !== "linux") return Number.NaN;
  const [user, system] = readFileSync(`/proc/${server.pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11);
  return (Number(user) + Number(system)) * 10;
}

/** The medians of some runs, as "ms (CPU ms)". `before` is not timed. */
async function costOf(request, runs = 1, before = () => {}) {
  const [wall, cpu] = [[], []];
  for (let run = 0; run < runs; run++) {
    await before(run);
    const started = cpuMs();
    wall.push(await msOf(...request));
    cpu.push(cpuMs() - started);
  }
  return `${percentile(wall, 0.5)} (${percentile(cpu, 0.5)})`;
}

async function measureSize(size) {
  const slug = `a${size}`;
  const page = ["GET", `/a/${slug}`];
  const graph = ["GET", `/api/blocks/article/${slug}`];
  const put = await costOf([
    "PUT",
    `/api/articles/${slug}`,
    { title: "Steps", markdown: article(size * KB), public: true },
  ]);
  const firstView = await costOf(page);
  const { blocks } = JSON.parse((await timed(...graph)).text);
  const edit = (run) => {
    const { block_id, content, content_hash } = blocks[5 * run];
    return msOf("POST", "/api/blocks/edit", {
      block_id,
      expected_hash: content_hash,
      content: `${content} Edited.`,
    });
  };
  return {
    KB: size,
    blocks: blocks.length,
    put,
    "first view": firstView,
    warm: await costOf(page, 5),
    "after an edit": await costOf(page, 5, edit),
    panel: await costOf(["GET", `/a/${slug}/blocks/${blocks[1].block_id}`], 5),
    graph: await costOf(graph, 5),
  };
}

/** The next view is the process's first of any article. A new version of the server renders everything again. */
async function restart({ asNewVersion }) {
  await (server === first ? first.halt() : server.stop());
  if (asNewVersion) {
    const database = new DatabaseSync(join(first.data, "grammar.db"));
    database.exec("update article_renderings set code = 'older'");
    database.close();
  }
  server = await startProgram([CLI, "serve", "--json", "--port", "0"], first.env);
}

async function measureSlow(name, content) {
  let outcome;
  const slow = timed("POST", "/api/blocks/insert", { slug: "a16", position: 0, content }).then((answer) => {
    outcome = answer;
  });
  const waits = [];
  while (!outcome) {
    const markdown = `Note ${waits.length} on ${name}.`;
    waits.push(
      await msOf("PUT", `/api/articles/n${content.length}-${waits.length}`, {
        title: "Note",
        markdown,
        public: true,
      }),
    );
  }
  await slow;
  return {
    text: name,
    status: outcome.status,
    "after, ms": outcome.ms,
    "other puts": waits.length,
    "median, ms": percentile(waits, 0.5),
    "slowest, ms": percentile(waits, 1),
  };
}

try {
  await measureSize(16);
  const sizes = [];
  for (const size of SIZES) sizes.push(await measureSize(size));
  const slow = [];
  for (const [name, content] of Object.entries(SLOW)) slow.push(await measureSlow(name, content));
  for (const row of sizes) {
    await restart({ asNewVersion: false });
    row["after a restart"] = await costOf(["GET", `/a/a${row.KB}`]);
  }
  for (const row of process.env.BENCH_DATABASE_URL ? [] : sizes) {
    await restart({ asNewVersion: true });
    row["after an upgrade"] = await costOf(["GET", `/a/a${row.KB}`]);
  }
  console.log("Milliseconds, with the server's CPU time in brackets:");
  console.table(sizes);
  console.table(slow);
  console.log(`${machine()}, load ${loadavg()[0].toFixed(1)}`);
} finally {
  await server.stop();
  await first.stop();
}
