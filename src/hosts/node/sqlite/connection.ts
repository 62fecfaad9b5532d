import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { LRUCache } from "lru-cache";
import { type SqlValue, Statement } from "./statement.js";

export const BUSY_TIMEOUT_MS = 15_000;
const SCHEMA_CHANGE = /^\s*(?:alter|drop)\b/i;
const STALE_COLUMNS = /_result has \d+ values for \d+ columns/;

/** SQLite's name for a failure, such as `SQLITE_BUSY`, or an empty string. */
export const sqliteCode = (error: unknown): string =>
  error instanceof Error && "sqliteCodeName" in error ? String(error.sqliteCodeName) : "";

/** The only code that knows the SQLite driver. */
export class SqliteConnection {
  readonly #database: DatabaseSyncInstance;
  /** A statement takes about 40 times its SQL's length, and each count of rows in an insert makes another. */
  readonly #statements = new LRUCache<string, Statement>({
    max: 200,
    maxSize: 100_000,
    sizeCalculation: (_, sql) => sql.length + 1,
  });

  constructor(file: string, { readOnly = false, timeout = BUSY_TIMEOUT_MS } = {}) {
    this.#database = new DatabaseSync(file, { readOnly, timeout });
    // On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore these two.
    // Even a reader needs them, since it checkpoints when it is the last to close.
    this.exec("pragma fullfsync = ON; pragma checkpoint_fullfsync = ON");
  }

  get inTransaction(): boolean {
    return this.#database.isTransaction;
  }

  /** Runs any number of statements that take no parameters. */
  exec(sql: string): void {
    this.#database.exec(sql);
  }

  /** Runs a pragma, and gives the first value of its answer. */
  pragma(text: string): SqlValue | undefined {
    return this.#database.prepare(`pragma ${text}`, { returnArrays: true }).all()[0]?.[0];
  }

  /** Prepares a statement whose integers are read as bigints. */
  prepareExact(sql: string): Statement {
    return new Statement(this.#database, sql, true);
  }

  /** Prepares a statement, or gives the one that was prepared for the same SQL before. */
  prepare(sql: string): Statement {
    let statement = this.#statements.get(sql);
    if (statement) return statement;
    statement = new Statement(this.#database, sql, false);
    if (SCHEMA_CHANGE.test(sql)) this.#statements.clear();
    else this.#statements.set(sql, statement);
    return statement;
  }

  all<Row = Record<string, SqlValue>>(sql: string, parameters?: readonly unknown[]): Row[] {
    try {
      return this.prepare(sql).all(parameters);
    } catch (error) {
      // Another connection has changed the columns that a `select *` stands for.
      if (!STALE_COLUMNS.test(String(error))) throw error;
      this.#statements.clear();
      return this.prepare(sql).all(parameters);
    }
  }

  run(sql: string, parameters?: readonly unknown[]): void {
    this.prepare(sql).run(parameters);
  }

  /** The rows all have the same columns. */
  insert(table: string, rows: object[]): void {
    const columns = Object.keys(rows[0] ?? {});
    if (columns.length === 0) return;
    const statement = this.prepare(`insert into ${table} (${columns}) values (${columns.map(() => "?")})`);
    for (const row of rows as Record<string, unknown>[]) statement.run(columns.map((column) => row[column]));
  }

  close(): void {
    if (this.#database.isOpen) this.#database.close();
  }
}
