// What a whole job costs an agent in tokens and round trips, with and without scripts.
//
// The jobs are model-written, and no live model is used. Each way must reach an answer that is worked out apart from
// it, and knows the right row wherever a search's answer names it, `more` included. The mock's records are made from
// each description's examples. Receipts' ids move the counts by up to 0.1% between runs. Each way pays for:
// - Tools listed: the tools of the job's own API, and every result. All nine APIs' tools would take 764,000 tokens.
// - Search and call: a search for each row, another if that misses, and every result. It asks for the largest pages,
//   makes independent calls in one round trip, and reads a result that is cut short to its end with RECEIPT_READ.
// - With select: the same, but a result that is cut short is read through a `select` that keeps only what the job
//   needs. MCP has no `select` on the call itself.
// - Search and script: the same queries with `limit` 2, the signatures, any `part` that the code depends on, the code
//   and the answer. That is about 1,100 tokens for the tool list and instructions, 600 for a search, 400 for a
//   signature, and up to 400 for the code and answer.
//
// The script is right without a look at one result, though a signature does not say, for one, how Xero writes a date.
import { deepStrictEqual, ok } from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { asOwner, CLI, startGrammar } from "./harness.js";
import { connect, play, toolTokens, WAYS } from "./tokens-agent.js";
import { JOBS } from "./tokens-jobs.js";
import { SIZES, startMock } from "./tokens-mock.js";

if (!process.env.GRAMMAR_TEST_DATA) {
  console.log("Skipped: set GRAMMAR_TEST_DATA to the folder that holds openapi/.");
  process.exit();
}

const TARGET = 0.1;
const run = promisify(execFile);
const folder = join(process.env.GRAMMAR_TEST_DATA, "openapi");
const server = await startGrammar();

async function entryOf(name) {
  if (!name.endsWith(".tar.gz")) return join(folder, name);
  await run("tar", ["-xzf", join(folder, name), "-C", server.data]);
  return join(server.data, "specification", "DigitalOcean-public.v2.yaml");
}

/** The descriptions name live hosts, so every row is pointed at the mock. */
async function importAll(files, mockUrl) {
  for (const [provider, file] of Object.entries(files)) {
    const flags = ["--provider", provider, "--base-url", `${mockUrl}/${provider}`, "--json"];
    const { stdout } = await run(process.execPath, [CLI, "import", "openapi", file, ...flags], {
      env: server.env,
    });
    for (const { name, hosts } of JSON.parse(stdout).missing_secrets)
      await asOwner(server, "VAULT_SET", { name, hosts, value: `made-up-${name}` });
  }
}

const number = (value) => value.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function printTable(title, head, rows) {
  const lines = [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n${title}\n\n${lines.join("\n")}`);
}

function report(played) {
  const ways = Object.keys(WAYS);
  const titles = { once: "Tokens that enter the context", read: "Tokens read over all round trips" };
  for (const [measure, title] of Object.entries(titles)) {
    const rows = played.map(({ job, costs }) => {
      const tokens = costs.map((cost) => cost[measure]);
      const [, call, select, callOfTwo, scriptOfFive, script] = tokens;
      const verdict = job.kind === "short" ? "none" : script <= TARGET * call ? "met" : "missed";
      const shares = [script / call, script / select, scriptOfFive / call, script / callOfTwo].map(percent);
      return [`${job.name} (${job.kind})`, ...tokens.map(number), ...shares, verdict];
    });
    const shares = ["Script ÷ call", "Script ÷ select", "Both with the default limit", "Both with limit 2"];
    printTable(title, ["Job", ...ways, ...shares, `Target, ${percent(TARGET)}`], rows);
  }
  printTable(
    "Round trips",
    ["Job", ...ways],
    played.map(({ job, costs }) => [job.name, ...costs.map(({ trips }) => trips)]),
  );
  printTable(
    "What the script's way spends",
    ["Job", "Tools, instructions and task", "Searches", "Signatures", "Code and answer"],
    played.map(({ job, costs }) => [job.name, ...Object.values(costs.at(-1).spent).map(number)]),
  );
}

let mock;
try {
  const files = {};
  for (const name of readdirSync(folder)) files[name.split(/[.-]/)[0]] = await entryOf(name);
  mock = await startMock(files);
  await importAll(files, mock.url);
  const scope = Object.keys(files).map((provider) => `provider:${provider}`);
  const agent = {
    url: server.url,
    token: (await asOwner(server, "TOKEN_MINT", { scope: scope.join(" ") })).token,
  };

  const played = [];
  for (const job of JOBS) {
    const expected = job.expected(mock.data);
    ok(expected.length > 0, `${job.name} has an empty answer, which proves nothing.`);
    const costs = [];
    for (const [name, way] of Object.entries(WAYS)) {
      costs.push(await play(agent, job, way));
      const { answer } = costs.at(-1);
      deepStrictEqual(answer, expected, `${job.name}, ${name}: a wrong answer, ${JSON.stringify(answer)}`);
    }
    played.push({ job, costs });
  }

  console.log("The jobs are model-written, and no live model was used. Every way reached the right answer.");
  console.log(
    `The mock holds: ${Object.entries(SIZES)
      .map(([name, count]) => `${name} ${count}`)
      .join(", ")}.`,
  );
  report(played);
  const everything = await connect(agent, "?all=1");
  const all = number(await toolTokens(everything));
  console.log(`\n"Tools listed" lists only the job's own API. All the rows would take ${all} tokens.`);
  await everything.close();
} finally {
  mock?.stop();
  await server.stop();
}
