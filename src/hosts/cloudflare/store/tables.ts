import type { Table } from "../../shared/move.js";
import type { Storage } from "../platform.js";

export type Sql = Storage["sql"];

export const columnsOf = (sql: Sql, table: string): string[] =>
  Array.from(sql.exec<{ name: string }>("select name from pragma_table_info(?)", table), ({ name }) => name);

export const hasTable = (sql: Sql, table: string): boolean => columnsOf(sql, table).length > 0;

/** Those that the migrations made. Names that start with an underscore are this host's or the platform's. */
export const SERVER_TABLE_NAMES =
  "select name from sqlite_schema where type = 'table' and name not glob '_*' and name not glob 'sqlite_*'";

export const serverTables = (sql: Sql): Table[] =>
  sql
    .exec<{ name: string }>(SERVER_TABLE_NAMES)
    .toArray()
    .map(({ name }) => ({ name, columns: columnsOf(sql, name) }));
