import { setImmediate as nextTurn } from "node:timers/promises";
import type Sqlite from "better-sqlite3";
import { Kysely, SqliteDialect } from "kysely";
import type { Database } from "../../../kernel/store/store.js";
import { connectSqlite } from "../sqlite-connection.js";
import { insertInto, type Link, type Row, selectAll, type Table } from "./link.js";

const ROWS_A_TURN = 1000;

export class SqliteLink implements Link {
  readonly kind = "sqlite";
  readonly db: Database;
  readonly native: Sqlite.Database;

  constructor(file: string, { readonly = false } = {}) {
    this.native = connectSqlite(file, { readonly, fileMustExist: true });
    this.db = new Kysely({ dialect: new SqliteDialect({ database: this.native }) });
  }

  async run(sql: string): Promise<void> {
    this.native.exec(sql);
  }

  async tableNames(): Promise<string[]> {
    return this.strings(
      "select name from sqlite_schema where type = 'table' and name not glob 'sqlite_*' order by rowid",
    );
  }

  async tables(): Promise<Table[]> {
    return (await this.tableNames()).map((name) => ({
      name,
      columns: this.strings("select name from pragma_table_info(?)", name),
    }));
  }

  rows(table: Table): Iterable<Row> {
    return this.native.prepare<[], Row>(selectAll(table)).raw().safeIntegers().iterate();
  }

  async scan(table: Table, visit: (row: Row) => void): Promise<void> {
    let count = 0;
    for (const row of this.rows(table)) {
      visit(row);
      // Lets Ctrl-C be heard.
      if (++count % ROWS_A_TURN === 0) await nextTurn();
    }
  }

  inserter(table: Table): (row: Row) => void {
    const statement = this.native.prepare(`${insertInto(table)} (${table.columns.map(() => "?")})`);
    return (row) => void statement.run(row);
  }

  async insert(table: Table, rows: Row[]): Promise<void> {
    rows.forEach(this.inserter(table));
    await nextTurn();
  }

  async close(): Promise<void> {
    this.native.close();
  }

  private strings(sql: string, ...parameters: string[]): string[] {
    return this.native
      .prepare<string[], string>(sql)
      .pluck()
      .all(...parameters);
  }
}
