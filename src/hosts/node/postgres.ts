import { CompiledQuery, Kysely, PostgresDialect, type PostgresPoolClient } from "kysely";
import pg from "pg";
import type { Database, Store, Transaction } from "../../kernel/store/store.js";
import { protectText, restoreText } from "./postgres-text.js";

const MAX_PARAMETERS = 30_000;

export function openPostgres(url: string): Store {
  const pool = new pg.Pool(connectionConfig(url));
  // A lost connection fails the query that uses it. Without listeners it would also end the process.
  pool.on("error", () => {});
  pool.on("connect", (client) => client.on("error", () => {}));

  const connect = async (): Promise<PostgresPoolClient> => {
    const client = await pool.connect();
    return protectedClient(client, () => client.release());
  };
  const db: Database = new Kysely({
    dialect: new PostgresDialect({ pool: { connect, end: () => pool.end() } }),
  });

  return {
    kind: "postgres",
    db,
    async transaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
      const afterCommit: (() => void)[] = [];
      const value = await db.transaction().execute((inside) =>
        work({
          db: inside,
          insert: (table, rows) => insertRows(inside, table, rows),
          afterCommit: (action) => afterCommit.push(action),
          // PostgreSQL vacuums and recycles its log by itself.
          eraseDeleted: () => {},
        }),
      );
      for (const action of afterCommit) action();
      return value;
    },
    close: () => pool.end(),
  };
}

async function insertRows(db: Database, table: string, rows: object[]): Promise<void> {
  const columns = Object.keys(rows[0] ?? {});
  const rowsAtOnce = Math.floor(MAX_PARAMETERS / columns.length);
  for (let start = 0; start < rows.length; start += rowsAtOnce) {
    const parameters: unknown[] = [];
    const tuples = (rows.slice(start, start + rowsAtOnce) as Record<string, unknown>[]).map(
      (row) => `(${columns.map((column) => `$${parameters.push(row[column])}`)})`,
    );
    await db.executeQuery(
      CompiledQuery.raw(`insert into ${table} (${columns}) values ${tuples}`, parameters),
    );
  }
}

const CONNECT_TIMEOUT_MS = 10_000;
const { INT2, INT4, INT8, TEXT } = pg.types.builtins;

export function typesWith(parseInteger: (text: string) => number | bigint): pg.CustomTypesConfig {
  const types = new pg.TypeOverrides();
  for (const type of [INT2, INT4, INT8]) types.setTypeParser(type, parseInteger);
  types.setTypeParser(TEXT, restoreText);
  return types;
}

export const connectionConfig = (url: string): pg.ClientConfig => ({
  connectionString: url,
  types: typesWith(Number),
  connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
});

/** A connection as Kysely takes it, through which text with NUL can be stored. */
export function protectedClient(client: pg.ClientBase, release = (): void => {}): PostgresPoolClient {
  const query = (sql: string, parameters: unknown[]): Promise<unknown> =>
    client.query(
      sql,
      parameters.map((value) => (typeof value === "string" ? protectText(value) : value)),
    );
  return { query: query as PostgresPoolClient["query"], release };
}
