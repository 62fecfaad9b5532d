import { CompiledQuery, Kysely, PostgresDialect, type PostgresPoolClient } from "kysely";
import pg from "pg";
import type { Database, NewEntry, Store, Transaction } from "../../kernel/store/store.js";
import { Batcher } from "../../util/concurrency.js";
import { PostgresBus } from "./postgres-bus.js";
import { batchOf, bySize } from "./postgres-chain.js";
import { protectText, restoreText } from "./postgres-text.js";
import { Watchdog } from "./postgres-watchdog.js";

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

  const watchdog = new Watchdog(connectionConfig(url));
  const bus = new PostgresBus(connectionConfig(url), pool);

  const appends = new Batcher<NewEntry, void>(async (entries) => {
    for (const part of bySize(entries))
      await watchdog.during(pool.query("call append_entries($1)", [batchOf(part)]));
    return [];
  });
  const flushes = new Batcher<void, void>(async () => {
    await pool.query("select flush_entries()");
    return [];
  });

  async function transact<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const afterCommit: (() => void)[] = [];
    const entries: NewEntry[] = [];
    const client = await pool.connect();
    let value: T;
    try {
      await client.query(`begin; set local application_name = '${watchdog.name}'`);
      const inside = kyselyOn(client);
      value = await work({
        db: inside,
        insert: (table, rows) => insertRows(inside, table, rows),
        async append(more) {
          for (const entry of more) entries.push(entry);
        },
        afterCommit: (action) => afterCommit.push(action),
        // PostgreSQL vacuums and recycles its log by itself.
        eraseDeleted: () => {},
      });
      await commit(client, entries);
    } catch (error) {
      await client.query("rollback").catch(() => {});
      throw error;
    } finally {
      client.release();
    }
    for (const action of afterCommit) action();
    return value;
  }

  return {
    kind: "postgres",
    db,
    bus,
    transaction: (work) => watchdog.during(transact(work)),
    append: (entry) => appends.add(entry),
    flush: () => flushes.add(),
    async close() {
      await appends.idle();
      await Promise.all([pool.end(), watchdog.close(), bus.close()]);
    },
  };
}

/** One message takes the chain's lock and commits, so a node that stops at any moment cannot be left holding it. */
async function commit(client: pg.ClientBase, entries: NewEntry[]): Promise<void> {
  if (entries.length === 0) return void (await client.query("commit"));
  // Such a message takes no parameters, and payloads in its text could reach the database's log.
  await client.query("select from set_config('grammar.entries', $1, true)", [batchOf(entries)]);
  await client.query(
    "select link_entries(current_setting('grammar.entries')::jsonb); commit; select flush_entries()",
  );
}

/** Kysely on one connection, which the caller still has to release. */
export function kyselyOn(client: pg.ClientBase): Database {
  const only = protectedClient(client);
  return new Kysely({
    dialect: new PostgresDialect({ pool: { connect: async () => only, end: async () => {} } }),
  });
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
  keepAlive: true,
  keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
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
