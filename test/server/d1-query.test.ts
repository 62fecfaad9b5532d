import { randomBytes } from "node:crypto";
import { describe, expect, test, vi } from "vitest";
import { childrenOf, isRunning } from "../support/processes.js";
import { block, startServer } from "../support/server.js";
import { newStorage, onPostgres, runSql } from "../support/storage.js";

const upTo = (last) => `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${last})`;

async function startQuerying(settings = {}) {
  const server = await startServer(settings);
  return {
    ...server,
    query: (sql) => server.dispatch({ key: "D1_QUERY", body: sql }),
    rows: (sql) => server.result("D1_QUERY", sql),
  };
}

const refusal = (words = "") => ({
  error: "bad_arguments",
  argument: "sql",
  message: expect.stringContaining(words),
});

test("both databases give the same JSON", async () => {
  const { rows } = await startQuerying();
  const blob = onPostgres ? String.raw`'\x00ff'::bytea` : "x'00ff'";
  expect(
    await rows(String.raw`SELECT COUNT(*) AS n, 9223372036854775807 AS long, -1.5 AS real, 1 = 1 AS yes, NULL AS none,
      '' AS empty, 'a' || '"\,)🙂' AS text, ${blob} AS bytes, 2 AS n FROM directory WHERE key = 'ECHO'`),
  ).toEqual([
    {
      n: 1,
      long: 9223372036854775807n,
      real: -1.5,
      yes: 1,
      none: null,
      empty: "",
      text: 'a"\\,)🙂',
      bytes: { mime_type: "application/octet-stream", base64: "AP8=" },
      n_2: 2,
    },
  ]);
  expect(await rows("SELECT key FROM directory WHERE key = 'NONE'")).toEqual([]);
  expect(await rows("-- one\n/* two */ values (1); -- three")).toEqual([{ column1: 1 }]);
  expect(await rows(`${upTo(2500)} SELECT i FROM n`)).toEqual(
    Array.from({ length: 2500 }, (_, i) => ({ i: i + 1 })),
  );
});

test("a write is visible at once, with its NUL", async () => {
  const { rows, putRow } = await startQuerying();
  const sql = "SELECT content FROM directory WHERE key = 'NEW'";
  expect(await rows(sql)).toEqual([]);
  const content = block({}, "a\0b\uFFFF0");
  await putRow({ key: "NEW", type: "http", target: "POST http://127.0.0.1/", content });
  expect(await rows(sql)).toEqual([{ content }]);
});

test("anything but one SELECT is refused, and changes nothing", async () => {
  const { query, rows } = await startQuerying();
  const before = await rows("SELECT * FROM directory ORDER BY key");
  for (const sql of [
    "DELETE FROM directory",
    "/* SELECT */ UPDATE directory SET tier = 'deep' RETURNING key",
    "WITH one AS (SELECT 1) DELETE FROM directory RETURNING key",
    "WITH gone AS (DELETE FROM directory RETURNING key) SELECT * FROM gone",
    "SELECT 1; COMMIT; DELETE FROM directory",
    "SELECT 1; SELECT 2",
    "SELECT 1\0; SELECT 2",
    "SELECT * INTO copy FROM directory",
    "SELECT * FROM directory FOR UPDATE",
    "DROP TABLE directory",
    "ATTACH ':memory:' AS other",
    "PRAGMA user_version",
    "VACUUM",
    "BEGIN",
    "EXPLAIN SELECT 1",
    "-- only a comment",
  ]) {
    expect(await query(sql), sql).toMatchObject({ ...refusal(), ran: false });
  }
  expect(await rows("SELECT * FROM directory ORDER BY key")).toEqual(before);
});

test("a mistake in the SQL comes back in the database's words", async () => {
  const { query } = await startQuerying();
  expect(await query("SELECT colour FROM directory")).toMatchObject(refusal("colour"));
  expect(await query("SELECT $1")).toMatchObject(refusal("parameter"));
});

test("too many rows, or too large a value, meet the size limit", async () => {
  const { query, rows } = await startQuerying({ limits: { upstream_bytes: 100_000 } });
  const large = onPostgres ? "repeat('a', 5000000)" : "zeroblob(5000000)";
  for (const sql of [`${upTo(1e8)} SELECT i FROM n`, `SELECT ${large}`]) {
    expect(await query(sql), sql).toMatchObject({ error: "too_large", ran: true, limit: "upstream_bytes" });
  }
  expect(await rows("SELECT 1 AS one")).toEqual([{ one: 1 }]);
});

test("a runaway query is ended by its timeout, while other calls and queries are answered", async () => {
  const { query, rows, result, storage } = await startQuerying();
  const others = childrenOf(process.pid);
  const running = async () =>
    onPostgres
      ? runSql(
          storage,
          "select pid from pg_stat_activity where datname = current_database() and application_name = 'grammar query'",
        )
      : childrenOf(process.pid).filter((pid) => !others.includes(pid) && isRunning(pid));
  const runaway = query(`${upTo(2000)} SELECT COUNT(*) FROM n a, n b, n c`);
  await vi.waitFor(async () => expect(await running()).toHaveLength(1), 5000);
  const [worker] = await running();

  const meanwhile = Promise.all([result("ECHO", "hello"), rows("SELECT 1 AS one")]);
  expect(await Promise.race([runaway, meanwhile])).toEqual(["hello", [{ one: 1 }]]);
  expect(await runaway).toMatchObject({ error: "timeout" });
  await vi.waitFor(async () => expect(await running()).not.toContainEqual(worker), 5000);
});

test("more queries than can run at once each get their own answer", async () => {
  const { rows } = await startQuerying();
  const numbers = Array.from({ length: 12 }, (_, index) => index);
  expect(await Promise.all(numbers.map((n) => rows(`SELECT ${n} AS n`)))).toEqual(
    numbers.map((n) => [{ n }]),
  );
});

test.skipIf(onPostgres)("a query that hoards memory is ended", async () => {
  const { query, rows } = await startQuerying({ limits: { upstream_bytes: 100_000 } });
  const answer = await query(
    `${upTo(8000)} SELECT hex(zeroblob(50000)) || i AS text FROM n ORDER BY text DESC`,
  );
  expect(answer).toMatchObject({ error: "too_large", message: expect.stringContaining("memory") });
  expect(await rows("SELECT 1 AS one")).toEqual([{ one: 1 }]);
});

describe.runIf(onPostgres)("on PostgreSQL", () => {
  test("a superuser's URL gives no file access, no way to end sessions, and no way back to the role", async () => {
    const { query } = await startQuerying();
    expect(await query("SELECT pg_read_file('PG_VERSION')")).toMatchObject(refusal("permission denied"));
    expect(await query("SELECT pg_terminate_backend(pg_backend_pid())")).toMatchObject(refusal("superuser"));
    for (const setting of ["role", "session_authorization"]) {
      expect(await query(`SELECT set_config('${setting}', 'grammar', true)`)).toMatchObject(
        refusal("cannot set"),
      );
    }
  });

  test("a lock does not outlive its query", async () => {
    const { rows, storage } = await startQuerying();
    await rows("SELECT pg_advisory_lock(42)");
    const attempt = () => runSql(storage, "select pg_try_advisory_lock(42) as free");
    await vi.waitFor(async () => expect(await attempt()).toEqual([{ free: true }]), 5000);
  });

  test("--query-database-url reads only what its role was granted", async () => {
    const storage = await newStorage();
    const url = Object.assign(new URL(storage.databaseUrl), {
      username: `reader_${randomBytes(6).toString("hex")}`,
    });
    const { query, rows } = await startQuerying({ ...storage, queryDatabaseUrl: url.href });
    expect(await query("SELECT 1")).toMatchObject({ error: "unavailable" });
    await runSql(storage, `create role ${url.username} login; grant select on directory to ${url.username}`);
    expect(await rows("SELECT key, 1 AS one FROM directory WHERE key = 'ECHO'")).toEqual([
      { key: "ECHO", one: 1 },
    ]);
    expect(await query("SELECT * FROM audit")).toMatchObject(refusal("permission denied"));
  });
});
