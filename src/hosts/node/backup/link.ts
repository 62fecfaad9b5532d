import { setImmediate as nextTurn } from "node:timers/promises";
import type { Database, Store } from "../../../kernel/store/store.js";
import { identifier, insertInto, type Table } from "../../shared/move.js";
import { SqliteConnection } from "../sqlite/connection.js";
import { kyselyOn } from "../sqlite/store.js";

export type Row = (string | number | bigint | Uint8Array | null)[];

/** Told at each row or batch how far the work has got. */
export type Progress = (text: string) => void;

/** One connection, so one transaction. Unlike a store it moves values exactly: integers are bigints. */
export interface Link extends Pick<Store, "kind" | "db"> {
  run(sql: string): Promise<void>;
  tableNames(): Promise<string[]>;
  /** Visits each row as it arrives, and keeps none. */
  scan(table: Table, visit: (row: Row) => void): Promise<void>;
  insert(table: Table, rows: Row[]): Promise<void>;
  /** Rolls back whatever was not committed. */
  close(): Promise<void>;
}

/** One moment of a database. */
export interface Source extends Pick<Link, "tableNames" | "scan" | "close"> {
  format(): Promise<number>;
}

export const selectAll = ({ name, columns }: Table): string =>
  `select ${columns.map(identifier)} from ${identifier(name)}`;

/** Removes the rows that migrations put in. An append-only table refuses even a delete of nothing. */
export async function removeSeedRows(link: Link, table: Table): Promise<void> {
  let seeded = false;
  await link.scan(table, () => {
    seeded = true;
  });
  if (seeded) await link.run(`delete from ${identifier(table.name)}`);
}

const ROWS_A_TURN = 1000;

export class SqliteLink implements Link {
  readonly kind = "sqlite";
  readonly db: Database;
  readonly connection: SqliteConnection;

  constructor(file: string, options?: { readOnly: boolean }) {
    this.connection = new SqliteConnection(file, options);
    this.db = kyselyOn(this.connection);
  }

  async run(sql: string): Promise<void> {
    this.connection.exec(sql);
  }

  async tableNames(): Promise<string[]> {
    return this.names(
      "select name from sqlite_schema where type = 'table' and name not glob 'sqlite_*' order by rowid",
    );
  }

  async tables(): Promise<Table[]> {
    return (await this.tableNames()).map((name) => ({
      name,
      columns: this.names("select name from pragma_table_info(?)", name),
    }));
  }

  rows(table: Table): Iterable<Row> {
    return this.connection.prepareExact(selectAll(table)).iterate();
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
    const statement = this.connection.prepare(`${insertInto(table)} (${table.columns.map(() => "?")})`);
    return (row) => void statement.run(row);
  }

  async insert(table: Table, rows: Row[]): Promise<void> {
    rows.forEach(this.inserter(table));
    await nextTurn();
  }

  async close(): Promise<void> {
    this.connection.close();
  }

  private names(sql: string, ...parameters: string[]): string[] {
    return this.connection.all<{ name: string }>(sql, parameters).map(({ name }) => name);
  }
}
