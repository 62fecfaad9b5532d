import type { Store } from "../../../kernel/store/store.js";

export type Row = (string | number | bigint | Uint8Array | null)[];

export interface Table {
  name: string;
  columns: string[];
}

/** Told of each table, and then every so many rows. */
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

const identifier = (name: string): string => `"${name.replaceAll('"', '""')}"`;

export const selectAll = ({ name, columns }: Table): string =>
  `select ${columns.map(identifier)} from ${identifier(name)}`;

export const insertInto = ({ name, columns }: Table): string =>
  `insert into ${identifier(name)} (${columns.map(identifier)}) values`;

/** Removes the rows that migrations put in. An append-only table refuses even a delete of nothing. */
export async function removeSeedRows(link: Link, table: Table): Promise<void> {
  let seeded = false;
  await link.scan(table, () => {
    seeded = true;
  });
  if (seeded) await link.run(`delete from ${identifier(table.name)}`);
}
