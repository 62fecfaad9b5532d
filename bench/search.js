// How often the right row is in DIR_SEARCH's first five, beside SQLite's FTS5, and anywhere in its answer.
// Also what that answer costs in tokens.
//
// Each set is imported into a new server with `grammar import`. The baseline has Porter stemming and no stop words, and
// indexes the sources' own texts in the same run. One short query is 0.8 of a point. Tokens are counted once a ninth
// description has been added to the eight that the short queries are about.
//
// The 493 queries that the weights were fitted on are about operations drawn at random. These were tried, and gained
// nothing: indexing nested field names, enum values or the response's description, demoting near-twins, favouring the
// provider that best fits the query, path depth, BM25+, and feedback from the first results.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { DatabaseSync } from "@photostructure/sqlite";
import { countTokens } from "gpt-tokenizer";
import { isStopWord } from "../dist/kernel/search/terms.js";
import { asOwner, machine, OWNER_KEY, percentile, startGrammar } from "./harness.js";
import { get, importedRows, importLastApi, percent, SETS, scoresOf, searcherOf } from "./search-sets.js";

if (!process.env.GRAMMAR_TEST_DATA) {
  console.log("Skipped: set GRAMMAR_TEST_DATA to the folder that holds openapi/ and search/.");
  process.exit();
}

/** BM25 with Porter stemming over the source's own texts, with names split into words. Any word but a stop word may match. */
function baselineOf(documents) {
  const db = new DatabaseSync(":memory:");
  db.exec("create virtual table tools using fts5(id unindexed, text, tokenize = 'porter unicode61')");
  const insert = db.prepare("insert into tools values (?, ?)");
  for (const { id, name, text } of documents)
    insert.run(id, `${name.replace(/([a-z\d])([A-Z])/g, "$1 $2")} ${text}`);
  const select = db.prepare("select id from tools where tools match ? order by rank limit 5");
  return (q) => {
    const words = new Set(
      q
        .toLowerCase()
        .match(/[\p{L}\p{N}]+/gu)
        ?.filter((word) => !isStopWord(word)),
    );
    return words.size > 0
      ? select.all([...words].map((word) => `"${word}"`).join(" OR ")).map(({ id }) => id)
      : [];
  };
}

const TARGETS = { inAnswer: 85, tokens: 1200 };

async function connect({ url }, headers) {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", url), { requestInit: { headers } }));
  return client;
}

async function toolListTokens(server, headers) {
  const client = await connect(server, headers);
  const { tools } = await client.listTools();
  await client.close();
  return countTokens(JSON.stringify(tools));
}

/** What one search costs at each door, and what an MCP client is sent as tools. */
async function tokensOf(server, queries) {
  const owner = { "x-terminal-key": OWNER_KEY };
  const { token } = await asOwner(server, "TOKEN_MINT", { scope: "act" });
  const client = await connect(server, owner);
  const spent = { MCP: [], HTTP: [] };
  for (const { q } of queries) {
    const { content, isError } = await client.callTool({ name: "DIR_SEARCH", arguments: { q } });
    if (isError) throw new Error(content[0].text);
    spent.MCP.push(countTokens(content.map(({ text }) => text).join("")));
    const answer = await get(server, `/api/directory/search?${new URLSearchParams({ q })}`);
    spent.HTTP.push(countTokens(JSON.stringify(answer)));
  }
  await client.close();
  const rows = await importedRows(server);
  const asTools = rows.map(({ key, content, input_schema }) => ({
    name: key,
    description: content.match(/^#.*/gm).join("\n"),
    inputSchema: input_schema,
  }));
  const sum = (texts) =>
    texts.reduce((total, text) => total + countTokens(text, { disallowedSpecial: new Set() }), 0);
  return {
    "the owner's tool list": { tokens: await toolListTokens(server, owner) },
    "an `act` token's": { tokens: await toolListTokens(server, { authorization: `Bearer ${token}` }) },
    ...Object.fromEntries(
      Object.entries(spent).map(([door, counts]) => [
        `an answer over ${door}`,
        { tokens: percentile(counts, 0.5), worst: percentile(counts, 1), target: TARGETS.tokens },
      ]),
    ),
    [`all ${rows.length} rows as tools`]: { tokens: sum(asTools.map((tool) => JSON.stringify(tool))) },
  };
}

const quality = {};
let tokens;
for (const { name, measure, score, targets, load } of SETS) {
  const set = load();
  const server = await startGrammar();
  try {
    set.importInto(server);
    const search = await searcherOf(server, set, ["rows", "more"]);
    const answers = new Map();
    for (const { q } of set.queries) answers.set(q, await search(q));
    const scores = await scoresOf((q) => answers.get(q).slice(0, 5), set.queries, score);
    quality[`${name}, ${measure}`] = {
      rows: set.documents.length,
      queries: scores.length,
      FTS5: percent(await scoresOf(baselineOf(set.documents), set.queries, score)),
      grammar: percent(scores),
      target: targets[0],
      // Weights were fitted on the even-numbered queries of the last two sets, counted from 0.
      "odd half": percent(scores.filter((_, index) => index % 2 === 1)),
      "in the answer": percent(await scoresOf((q) => answers.get(q), set.queries, score)),
      ...(name === "short-queries" && { "its target": TARGETS.inAnswer }),
    };
    if (name !== "short-queries") continue;
    importLastApi(server);
    tokens = await tokensOf(server, set.queries);
  } finally {
    await server.stop();
  }
}
console.log(machine());
console.table(quality);
console.table(tokens);
