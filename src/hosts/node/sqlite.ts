import Sqlite from "better-sqlite3";
import { Kysely, SqliteDialect, type SqliteStatement } from "kysely";
import { LRUCache } from "lru-cache";
import type { Database, Store, Transaction } from "../../kernel/store/store.js";
import { Batcher } from "../../util/batcher.js";
import { sleep } from "../../util/time.js";
import { BUSY_TIMEOUT_MS, connectSqlite } from "./sqlite-connection.js";

type Work = (transaction: Transaction) => Promise<unknown>;
type Settled = { value: unknown; afterCommit: (() => void)[] } | { error: unknown };

class Connection {
  readonly native: Sqlite.Database;
  readonly db: Database;
  private readonly statements = new LRUCache<string, Sqlite.Statement>({ max: 200 });

  constructor(file: string) {
    this.native = connectSqlite(file);
    const database = { prepare: (sql: string) => this.prepare(sql) as SqliteStatement, close: () => {} };
    this.db = new Kysely({ dialect: new SqliteDialect({ database }) });
  }

  prepare(sql: string): Sqlite.Statement {
    const statement = this.statements.get(sql) ?? this.native.prepare(sql);
    this.statements.set(sql, statement);
    return statement;
  }

  run(sql: string): void {
    this.prepare(sql).run();
  }
}

/**
 * Transactions that arrive together run one after another in one commit, each in a savepoint, and so
 * share one sync to disk. Reads use a second connection, which sees only what is committed.
 */
export async function openSqlite(file: string): Promise<Store> {
  const writer = new Connection(file);
  await enableWriteAheadLog(writer.native);
  writer.native.pragma("synchronous = FULL");
  // A pruned payload or a replaced secret should not linger in the file's free pages.
  writer.native.pragma("secure_delete = ON");
  const reader = new Connection(file);

  const insert: Transaction["insert"] = async (table, rows) => {
    const columns = Object.keys(rows[0] ?? {});
    if (columns.length === 0) return;
    const statement = writer.prepare(`insert into ${table} (${columns}) values (${columns.map(() => "?")})`);
    for (const row of rows as Record<string, unknown>[]) statement.run(columns.map((column) => row[column]));
  };

  let mustEmptyLog = false;
  const eraseDeleted = (): void => {
    mustEmptyLog = true;
  };

  /** Another process's read can prevent it. That is not waited for: it is tried again after the next commit. */
  function emptyLog(): void {
    writer.native.pragma("busy_timeout = 0");
    try {
      mustEmptyLog = writer.native.pragma("wal_checkpoint(TRUNCATE)", { simple: true }) !== 0;
    } catch {
      // The commit has succeeded, and its callers must be told so even on a full disk.
    } finally {
      writer.native.pragma(`busy_timeout = ${BUSY_TIMEOUT_MS}`);
    }
  }

  async function attempt(work: Work, alone: boolean): Promise<Settled> {
    const afterCommit: (() => void)[] = [];
    if (!alone) writer.run("savepoint unit");
    try {
      const value = await work({
        db: writer.db,
        insert,
        afterCommit: (action) => afterCommit.push(action),
        eraseDeleted,
      });
      return { value, afterCommit };
    } catch (error) {
      // A full disk can end the whole transaction, and take the other units with it.
      if (alone || !writer.native.inTransaction) throw error;
      writer.run("rollback to unit");
      return { error };
    } finally {
      if (!alone && writer.native.inTransaction) writer.run("release unit");
    }
  }

  const units = new Batcher<Work, Settled>(async (works) => {
    writer.run("begin immediate");
    try {
      const settled: Settled[] = [];
      for (const work of works) settled.push(await attempt(work, works.length === 1));
      writer.run("commit");
      if (mustEmptyLog) emptyLog();
      return settled;
    } finally {
      if (writer.native.inTransaction) writer.run("rollback");
    }
  });

  return {
    kind: "sqlite",
    db: reader.db,
    async transaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
      const settled = await units.add(work);
      if ("error" in settled) throw settled.error;
      for (const action of settled.afterCommit) action();
      return settled.value as T;
    },
    async close(): Promise<void> {
      await units.idle();
      reader.native.close();
      writer.native.close();
    },
  };
}

/** This one statement ignores the busy timeout, which matters when two processes make the file at once. */
async function enableWriteAheadLog(database: Sqlite.Database): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      database.pragma("journal_mode = WAL");
      return;
    } catch (error) {
      const busy = error instanceof Sqlite.SqliteError && error.code.startsWith("SQLITE_BUSY");
      if (!busy || tries === 100) throw error;
      await sleep(50);
    }
  }
}
