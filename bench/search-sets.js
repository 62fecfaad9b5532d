// The three search sets: how each is imported, its queries, and the source's own texts for the baseline.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";
import { CLI, OWNER_KEY } from "./harness.js";

const data = (...path) => join(process.env.GRAMMAR_TEST_DATA, ...path);
const linesOf = (file) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const grammar = (server, ...args) =>
  execFileSync(process.execPath, [CLI, ...args, "--json"], {
    env: { PATH: process.env.PATH, ...server.env },
    stdio: "pipe",
  });

/** The descriptions name live hosts. Nothing is called here, but no row should point at one. */
const NOWHERE = "http://127.0.0.1:9";
const METHODS = ["get", "put", "post", "delete", "patch", "head", "options"];

export async function get(server, path) {
  const response = await fetch(server.url + path, { headers: { "x-terminal-key": OWNER_KEY } });
  if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
  return response.json();
}

/** Every row but the server's own, in full. */
export async function importedRows(server) {
  const rows = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await get(server, `/api/directory?cursor=${cursor}`);
    rows.push(...page.rows.filter(({ type, target }) => type === "mcp" || target?.includes(NOWHERE)));
    cursor = page.next;
  }
  return rows;
}

const importApi = (server, provider, file) =>
  grammar(server, "import", "openapi", file, "--provider", provider, "--base-url", `${NOWHERE}/${provider}`);

/** The ninth description, which brings the rows to 2,014. The short queries do not cover it. */
export function importLastApi(server) {
  execFileSync("tar", ["-xzf", data("openapi", "digitalocean.tar.gz"), "-C", server.data]);
  importApi(server, "digitalocean", join(server.data, "specification", "DigitalOcean-public.v2.yaml"));
}

/** The path is as the description writes it: some operations differ only in a placeholder's name or a query. */
const operationId = (provider, method, path) => `${provider} ${method.toUpperCase()} ${path}`;
const CALLS = /^# WHEN_TO_USE:.*\bCalls ([A-Z]+) (\/\S*) \(/m;

function operations() {
  const files = readdirSync(data("openapi"))
    .filter((name) => !name.endsWith(".tar.gz"))
    .map((name) => ({ provider: name.split(/[.-]/)[0], file: data("openapi", name) }));
  const documents = files.flatMap(({ provider, file }) => {
    const { paths } = (file.endsWith(".json") ? JSON.parse : parse)(readFileSync(file, "utf8"));
    return Object.entries(paths).flatMap(([path, item]) =>
      METHODS.filter((method) => item[method]).map((method) => ({
        id: operationId(provider, method, path),
        name: `${provider} ${item[method].operationId ?? ""} ${path}`,
        text: `${item[method].summary ?? ""} ${item[method].description ?? ""}`,
      })),
    );
  });
  return {
    documents,
    queries: linesOf(data("search", "short-queries.jsonl")).map(({ q, relevant }) => ({
      q,
      relevant: relevant.map(({ provider, method, path }) => operationId(provider, method, path)),
    })),
    importInto(server) {
      for (const { provider, file } of files) importApi(server, provider, file);
    },
    idOf: ({ provider, content }) => operationId(provider, ...CALLS.exec(content).slice(1)),
  };
}

function tools(name) {
  const file = data("search", name, "tools.jsonl");
  return {
    documents: linesOf(file).map(({ id, name, description, args }) => ({
      id,
      name,
      text: [description, ...args.flatMap(Object.values)].join(" "),
    })),
    queries: linesOf(data("search", name, "queries.jsonl")),
    importInto(server) {
      const args = [fileURLToPath(new URL("search-tools.js", import.meta.url)), file];
      const config = join(server.data, "mcp.json");
      writeFileSync(config, JSON.stringify({ mcpServers: { kit: { command: process.execPath, args } } }));
      grammar(server, "import", "mcp", config, "--yes");
    },
    idOf: ({ target }) => target,
  };
}

const hit = (found, relevant) => Number(relevant.some((id) => found.includes(id)));
const recall = (found, relevant) => relevant.filter((id) => found.includes(id)).length / relevant.length;

/** `targets` are percentages, without a model and with one. */
export const SETS = [
  { name: "short-queries", measure: "hit@5", score: hit, targets: [78, 85], load: operations },
  { name: "toole", measure: "recall@5", score: recall, targets: [65, 76], load: () => tools("toole") },
  {
    name: "bfcl-live",
    measure: "recall@5",
    score: recall,
    targets: [88, 92],
    load: () => tools("bfcl-live"),
  },
];

const LONGEST_QUERY = 2000;

/** Gives the ids in these fields of the default answer. */
export async function searcherOf(server, { idOf, documents, queries }, fields = ["rows"]) {
  const ids = new Map((await importedRows(server)).map((row) => [row.key, idOf(row)]));
  const known = new Set(ids.values());
  if (known.size !== documents.length)
    throw new Error(`${documents.length} tools gave ${known.size} distinct rows.`);
  const wanted = [...documents.map(({ id }) => id), ...queries.flatMap(({ relevant }) => relevant)];
  const lost = wanted.filter((id) => !known.has(id));
  if (lost.length > 0) throw new Error(`These answers were not imported: ${[...new Set(lost)].join(", ")}`);
  return async (q) => {
    const query = new URLSearchParams({ q: q.slice(0, LONGEST_QUERY) });
    const answer = await get(server, `/api/directory/search?${query}`);
    return fields.flatMap((field) => answer[field]).map(({ key }) => ids.get(key));
  };
}

export async function scoresOf(search, queries, score) {
  const scores = [];
  for (const { q, relevant } of queries) scores.push(score(await search(q), relevant));
  return scores;
}

export const percent = (scores) =>
  Number(((100 * scores.reduce((a, b) => a + b)) / scores.length).toFixed(1));
