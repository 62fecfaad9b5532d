import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import pg from "pg";
import { inject, onTestFinished } from "vitest";

export const onPostgres = process.env.GRAMMAR_TEST_DATABASE === "postgres";

/** Helpers clean up when the test ends. One made in `beforeAll` takes `cleanUp`, such as a list's push. */
export function temporaryFolder(cleanUp = onTestFinished) {
  const folder = mkdtempSync(join(tmpdir(), "grammar-test-"));
  cleanUp(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A new data folder and, on PostgreSQL, a new database: the settings that say where a server keeps things. */
export async function newStorage(cleanUp = onTestFinished) {
  const data = temporaryFolder(cleanUp);
  if (!onPostgres) return { data };
  const name = `test_${randomBytes(8).toString("hex")}`;
  await runSql({ databaseUrl: `${inject("postgresUrl")}/postgres` }, `create database ${name}`);
  return { data, databaseUrl: `${inject("postgresUrl")}/${name}` };
}

/** Runs SQL behind the server's back. */
export async function runSql({ data, databaseUrl }, sql) {
  if (!databaseUrl) {
    const database = new Sqlite(join(data, "grammar.db"));
    try {
      const statement = database.prepare(sql);
      return statement.reader ? statement.all() : statement.run();
    } finally {
      database.close();
    }
  }
  const client = new pg.Client({ connectionString: databaseUrl });
  await client.connect();
  try {
    return (await client.query(sql)).rows;
  } finally {
    await client.end();
  }
}
