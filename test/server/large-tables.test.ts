import { expect, onTestFinished, test, vi } from "vitest";
import { SqliteConnection } from "../../src/hosts/node/sqlite/connection.js";
import { startServer } from "../support/server.js";
import { runSql } from "../support/sql.js";
import { onPostgres, onWorkerd } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startWork } from "../support/work.js";

/** Copies one row `count` times. A change is SQL, in which `i` is the copy's number. */
async function multiply({ storage }, table, where, count, changes) {
  const [row] = await runSql(storage, `select * from ${table} where ${where}`);
  const columns = Object.keys(row);
  await runSql(
    storage,
    `insert into ${table} (${columns}) with recursive n(i) as (select 1 union all select i + 1 from n where i < ${count})
     select ${columns.map((column) => changes[column] ?? column)} from (select * from ${table} where ${where} limit 1) as one, n`,
  );
}

/** Elsewhere, only answers are checked. */
const seesStatements = !onPostgres && !onWorkerd;

/** The statements that Node's SQLite is given during some work. */
async function statementsOf(work) {
  if (onWorkerd) return { result: await work(), statements: [] };
  const prepare = vi.spyOn(SqliteConnection.prototype, "prepare");
  onTestFinished(() => prepare.mockRestore());
  const result = await work();
  return { result, statements: prepare.mock.calls.map(([sql]) => sql) };
}

test("a token's receipts before a time are found and counted a stretch of the index at a time", async () => {
  const server = await startServer();
  const token = await mint(server, "act");
  const { receipt } = await token.dispatch({ key: "ECHO", body: "hi" });
  const at =
    "case when i % 10000 in (0, 1) then '2020-01-01T00:00:00.000Z' else '2021-01-01T00:00:00.000Z' end";
  const seq = "100000 + i";
  await multiply(server, "receipts", `id = '${receipt}'`, 25_000, {
    id: "'r' || i",
    seq,
    first_seq: seq,
    at,
  });
  const { result, statements } = await statementsOf(() =>
    token.get("/api/receipts?until=2020-06-01&limit=3"),
  );
  const rest = await token.get(`/api/receipts?until=2020-06-01&cursor=${result.next}`);
  expect([...result.receipts, ...rest.receipts].map(({ id }) => id)).toEqual([
    "r20001",
    "r20000",
    "r10001",
    "r10000",
    "r1",
  ]);
  expect([result.total, (await token.get("/api/receipts")).total]).toEqual([5, 25_001]);
  if (!seesStatements) return;
  const counts = statements.filter((sql) => sql.includes("count(*)"));
  expect(new Set(counts).size).toBe(3);
  for (const sql of counts)
    expect(JSON.stringify(await runSql(server.storage, `explain query plan ${sql}`))).toMatch(
      /receipts_by_actor \(actor=\? AND first_seq[<>]/,
    );
});

test("a total of receipts goes on from where it was saved, for each actor and row", async () => {
  const server = await startServer();
  const token = await mint(server, "act");
  const { receipt } = await token.dispatch({ key: "ECHO", body: "hi" });
  await multiply(server, "receipts", `id = '${receipt}'`, 600, {
    id: "'r' || i",
    seq: "-i",
    first_seq: "-i",
  });
  const totals = async () => [
    (await token.get("/api/receipts?key=ECHO")).total,
    (await server.get("/api/receipts?key=ECHO")).total,
    (await server.get(`/api/receipts?key=ECHO&actor=${token.id}`)).total,
    (await server.get("/api/receipts?key=ECHO&actor=owner")).total,
    (await server.get("/api/receipts?key=ECHO&outcome=failed")).total,
  ];
  expect(await totals()).toEqual([601, 601, 601, 0, 0]);
  const { total } = await server.get("/api/receipts");
  // Only a count that read the old receipts again would miss them.
  await runSql(server.storage, "delete from receipts where first_seq < 0");
  await token.dispatch({ key: "ECHO", body: "again" });
  await server.dispatch({ key: "ECHO", body: "mine" });
  expect((await server.get("/api/receipts")).total).toBe(total + 2);
  expect(await totals()).toEqual([602, 603, 602, 1, 0]);
});

test("starting, holding a call and revoking its token read only the receipts that they need", async () => {
  const { result: server, statements } = await statementsOf(async () => {
    const server = await startServer();
    const token = await mint(server, "row:ECHO", { approve: "row:ECHO" });
    const { receipt } = await token.dispatch({ key: "ECHO", body: "hi" });
    expect(await server.dispatch({ key: "TOKEN_REVOKE", body: token.id })).toMatchObject({ ok: true });
    expect(await runSql(server.storage, `select state from receipts where id = '${receipt}'`)).toEqual([
      { state: "denied" },
    ]);
    return server;
  });
  if (!seesStatements) return;
  const reads = [...new Set(statements)].filter((sql) => /^(select .* from|update) "receipts"/.test(sql));
  expect(reads.length).toBeGreaterThan(3);
  for (const sql of reads) {
    const plan = JSON.stringify(await runSql(server.storage, `explain query plan ${sql}`));
    expect(plan, sql).not.toMatch(/SCAN receipts|receipts_by_actor/);
  }
});

test("completing a task readies its 10,000 dependents without a statement for each", async () => {
  const { server, create, lease } = await startWork();
  await create({ task_id: "root" });
  await create({ task_id: "next", depends_on: ["root"] });
  await multiply(server, "tasks", "task_id = 'next'", 9999, { task_id: "'t' || i", seq: "1000 + i" });
  await multiply(server, "task_dependencies", "task_id = 'next'", 9999, { task_id: "'t' || i" });
  const root = await lease();
  const { statements } = await statementsOf(() => root.submit({}));
  expect(
    await runSql(server.storage, "select task_id from tasks where state = 'open' and ready = 1"),
  ).toHaveLength(10_000);
  if (!seesStatements) return;
  expect(statements).toContainEqual(expect.stringContaining('update "tasks"'));
  expect(statements.length).toBeLessThan(200);
});
