import { join } from "node:path";
import pg from "pg";
import { SqliteConnection } from "../../src/hosts/node/sqlite/connection.js";
import { callWrapper, objectDatabaseIn, onWorkerd, running } from "./workerd/running.js";

export const databaseFileOf = ({ data }) => (onWorkerd ? objectDatabaseIn(data) : join(data, "grammar.db"));

/** Runs SQL behind the server's back. */
export async function runSql({ data, databaseUrl }, sql) {
  // workerd does not wait for another writer's lock.
  if (running.has(data)) return callWrapper(running.get(data), "sql", sql);
  if (!databaseUrl) {
    const database = new SqliteConnection(databaseFileOf({ data }));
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
