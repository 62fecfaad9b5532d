import { afterAll, beforeAll, expect, test } from "vitest";
import { startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const RECEIPTS = 100_000;
const ROWS = 15_000;
const counting = (end = "") => `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n ${end})`;

const cleanUps = [];
let server: Awaited<ReturnType<typeof startServer>>;
const query = (sql) => server.dispatch({ key: "D1_QUERY", body: sql });
const rows = (sql) => server.result("D1_QUERY", sql);

beforeAll(async () => {
  server = await startServer({ cleanUp: (cleanUp) => cleanUps.unshift(cleanUp) });
  await runSql(
    server.storage,
    `${counting(`LIMIT ${ROWS}`)} INSERT INTO directory (key, type, target, ontology, provider, tier, effect, sensitive,
      enabled, timeout_ms, hash, author, test_state, created_at, updated_at, content, invocation_curl, input_schema)
    SELECT 'ROW_' || i, 'http', 'GET http://127.0.0.1/', 'shop', 'shop' || (i % 3), 'deep', 'read', 0, 1, 1, '', 'owner',
      'untested', '', printf('%05d', i), printf('%.1500c', 'x') || i, '', '{"properties":{"a":{},"b":{}}}' FROM n;
    ${counting(`LIMIT ${RECEIPTS}`)} INSERT INTO receipts (first_seq, seq, id, key, actor, state, at, ms)
    SELECT -i, -i, 'inv_' || i, 'ROW_' || (1 + i % 10), 'tester', 'ok', '2026-01-31', 2 FROM n`,
  );
});

afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

test.each([
  [
    "SELECT type, COUNT(*) AS n FROM directory WHERE ontology = 'shop' GROUP BY type",
    { type: "http", n: ROWS },
  ],
  ["SELECT key FROM directory WHERE content LIKE '%x14999'", { key: "ROW_14999" }],
  ["SELECT * FROM directory WHERE ontology = 'shop' ORDER BY updated_at DESC LIMIT 5", { key: "ROW_15000" }],
  ["SELECT * FROM receipts WHERE actor = 'tester' ORDER BY ms, id LIMIT 5", { id: "inv_1" }],
  ["SELECT actor, COUNT(*) n, avg(ms) ms FROM receipts GROUP BY 1 ORDER BY n DESC", { n: RECEIPTS, ms: 2 }],
  ["SELECT COUNT(*) n FROM receipts JOIN directory USING (key) WHERE provider = 'shop0'", { n: 30_000 }],
  [
    "SELECT d.key, COUNT(r.id) n FROM directory d LEFT JOIN receipts r ON r.key = d.key GROUP BY 1 ORDER BY n DESC, 1 LIMIT 1",
    { key: "ROW_1", n: 10_000 },
  ],
  [
    "SELECT COUNT(*) n FROM directory WHERE key IN (SELECT key FROM receipts) AND ontology = 'shop'",
    { n: 10 },
  ],
  [
    "SELECT COUNT(*) n FROM directory d, json_each(input_schema, '$.properties') WHERE d.key = 'ROW_1'",
    { n: 2 },
  ],
  [
    "SELECT COUNT(*) n FROM (SELECT 1 FROM directory LIMIT 9) a, (SELECT 1 FROM receipts LIMIT 7) b",
    { n: 63 },
  ],
  [`${counting("LIMIT 100")} SELECT sum(i) n FROM n`, { n: 5050 }],
])("an ordinary query runs on a large server: %s", async (sql, first) => {
  expect((await rows(sql))[0]).toMatchObject(first);
});

const doubled = (times, inner) =>
  Array.from({ length: times }).reduce((sql) => `SELECT x || x AS x FROM (${sql})`, inner);

test.each([
  `${counting()} SELECT COUNT(*) FROM n`,
  `${counting()} SELECT i FROM n WHERE i < 0 LIMIT 1`,
  `${counting("LIMIT -1")} SELECT max(i) FROM n`,
  `${counting("LIMIT 1 OFFSET 2000000000")} SELECT i FROM n`,
  "WITH RECURSIVE n(s) AS (SELECT 'a' UNION ALL SELECT s || s FROM n LIMIT 20000) SELECT COUNT(*) FROM n",
  "SELECT COUNT(*) FROM directory a, directory b",
  "SELECT COUNT(*) FROM receipts a JOIN receipts b ON a.key = b.key",
  "SELECT (SELECT COUNT(*) FROM receipts r WHERE r.ms > d.timeout_ms) FROM directory d",
  "SELECT COUNT(*) FROM directory, json_each(input_schema) a, json_each(input_schema) b",
  "SELECT COUNT(*) FROM receipts WHERE length(hex(zeroblob(1000000 - seq)))",
  "SELECT COUNT(*) FROM receipts WHERE length(printf('%1000000d', seq))",
  "SELECT instr(hex(zeroblob(1000000)), hex(zeroblob(500000)) || '1')",
  `SELECT ${Array(50).fill("randomblob(8000000)")}`,
  "SELECT * FROM pragma_quick_check",
  "SELECT * FROM \uFEFFpragma_quick_check",
  `${counting("LIMIT 200")} SELECT sum(length(json_remove('[${Array(30_000).fill(0)}]', ${Array(90).fill("'$[#-1]'")}, '$[' || i || ']'))) FROM n`,
  doubled(40, "SELECT key AS x FROM directory"),
])("a query that could run away is refused before it starts: %#", async (sql) => {
  expect(await query(sql)).toMatchObject({ error: "too_large", rule: "too_complex" });
});

test("one caller's many queries take turns with another's", async () => {
  const [busy, other] = [await mint(server, "row:D1_QUERY"), await mint(server, "row:D1_QUERY")];
  const body = `${counting("LIMIT 200000")} SELECT count(*) FROM n`;
  const order = [];
  const ask = async (token) => {
    expect(await token.dispatch({ key: "D1_QUERY", body })).toMatchObject({ ok: true });
    order.push(token);
  };
  const many = Array.from({ length: 8 }, () => ask(busy));
  await Promise.race(many);
  await Promise.all([...many, ask(other)]);
  expect(order.at(-1) === busy).toBe(true);
});

test("an endless query that gives rows is cut off", async () => {
  const answer = await query(`${counting()} SELECT i FROM n`);
  expect(answer).toMatchObject({ error: "too_large", message: expect.stringContaining("100000 rows") });
});

test("a query cannot leave its parentheses, or read the platform's tables", async () => {
  for (const sql of [
    "SELECT 1) UNION SELECT (2",
    "SELECT 1); DELETE FROM directory; SELECT (1",
    "SELECT * FROM _cf_KV",
  ])
    expect(await query(sql), sql).toMatchObject({ error: "bad_arguments" });
});

test("a text that is stored in parts is given whole, and never worked on as its hash", async () => {
  const text = "é".repeat(300_000);
  const { receipt } = await server.dispatch({ key: "ECHO", args: { text } });
  const from = `FROM payloads WHERE seq = (SELECT seq FROM receipts WHERE id = '${receipt}')`;
  expect(await rows(`SELECT output ${from}`)).toEqual([{ output: JSON.stringify(text) }]);
  for (const value of ["length(output)", "output LIKE '%é%'", "'' || output", "output ->> '$'"])
    expect(await query(`SELECT ${value} ${from}`), value).toMatchObject({
      error: "too_large",
      fix: expect.stringContaining("typeof(output) = 'text'"),
    });
  for (const sql of [
    `SELECT typeof(output), length(output) ${from}`,
    `SELECT length(output) ${from} AND typeof(output) = 'blob'`,
    `SELECT length(output) ${from} AND (seq > 0 OR typeof(output) = 'text')`,
    `SELECT length(output) ${from} UNION ALL SELECT 1 ${from} AND typeof(output) = 'text'`,
  ])
    expect(await query(sql), sql).toMatchObject({ error: "too_large" });
  expect(await rows(`SELECT length(output) ${from} AND typeof(output) = 'text'`)).toEqual([]);
  expect(await rows(`SELECT 1 ${from} AND output LIKE '%é%' AND typeof(output) = 'text'`)).toEqual([]);
  const total = "SELECT max(length(output)) < 100000 AS short FROM payloads WHERE typeof(output) = 'text'";
  expect(await rows(total)).toEqual([{ short: 1 }]);
});
