import { join } from "node:path";
import pg from "pg";
import { SqliteConnection } from "../../src/hosts/node/sqlite/connection.js";

/** Runs SQL behind the server's back. */
export async function runSql({ data, databaseUrl }, sql) {
  if (!databaseUrl) {
    const database = new SqliteConnection(join(data, "grammar.db"));
    try {
      const statement = database.prepare(sql);
      return statement.columns.length > 0 ? statement.all() : statement.run();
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
