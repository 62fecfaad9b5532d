import { join } from "node:path";
import Sqlite from "better-sqlite3";
import pg from "pg";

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
