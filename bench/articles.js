// Times articles of growing size, then other callers beside text that is built to be slow to parse.
import { loadavg } from "node:os";
import { divide } from "../dist/features/articles/markdown/divide.js";
import { machine, OWNER_KEY, percentile, startGrammar } from "./harness.js";

const KB = 1024;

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

const server = await startGrammar();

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

async function measureSize(size) {
  const markdown = article(size * KB);
  const before = process.cpuUsage();
  const blocks = divide(markdown).length;
  const { user, system } = process.cpuUsage(before);
  return {
    KB: size,
    blocks,
    "divide, CPU ms": Math.round((user + system) / 1000),
    "put, ms": await msOf("PUT", `/api/articles/a${size}`, { title: "Steps", markdown, public: true }),
    "graph, ms": await msOf("GET", `/api/blocks/article/a${size}`),
    "first page, ms": await msOf("GET", `/a/a${size}`),
  };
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
  for (const size of [256, 512, 1024, 2048]) sizes.push(await measureSize(size));
  console.table(sizes);
  const slow = [];
  for (const [name, content] of Object.entries(SLOW)) slow.push(await measureSlow(name, content));
  console.table(slow);
  console.log(`${machine()}, load ${loadavg()[0].toFixed(1)}`);
} finally {
  await server.stop();
}
