// A backup takes many requests, and the one connection cannot stay in a transaction between them. So nothing is held.
// Triggers instead keep, in `_snapshot`, what an earlier row was before its first change. New rows lie past each
// table's last rowid and cost nothing, and they are nearly all that calls write.
import { GrammarError } from "../../../kernel/errors.js";
import { newId } from "../../../kernel/hash.js";
import { type Cell, identifier, type StepAnswer, type Table } from "../../shared/move.js";
import type { SqlValue } from "../platform.js";
import { pinTexts, UNPIN_TEXTS } from "../store/long-texts.js";
import { hasTable, type Sql, serverTables } from "./tables.js";

const PAGE_ROWS = 2000;
const PAGE_BYTES = 1024 * 1024;

/** The caller gives it the connection, with no transaction open. */
export class Snapshot {
  readonly id = newId("snap");
  readonly tables = new Map<string, Table & { last: number | null }>();

  constructor(private readonly sql: Sql) {
    dropSnapshot(sql);
    const tables = serverTables(sql);
    const widest = Math.max(...tables.map(({ columns }) => columns.length));
    sql.exec(`create table _snapshot (name text, row integer, existed integer,
      ${Array.from({ length: widest }, (_, index) => `c${index}`)}, primary key (name, row)) without rowid`);
    for (const table of tables) {
      const [{ last = null } = {}] = sql
        .exec<{ last: number | null }>(`select max(rowid) as last from ${table.name}`)
        .toArray();
      this.tables.set(table.name, { ...table, last });
      if (last !== null) this.keepEarlierRows(table, last);
    }
  }

  page(wanted: Table, after = Number.MIN_SAFE_INTEGER): StepAnswer<"rows"> {
    const table = this.tables.get(wanted.name);
    if (!table || wanted.columns.some((column) => !table.columns.includes(column)))
      throw new GrammarError("not_found", "The server has no such table.", "Upgrade grammar.");
    const read = (select: (cells: string[]) => string, through: number | null): SqlValue[][] => [
      ...this.sql
        .exec(
          `select rowid, ${select(wanted.columns.map(identifier))} from ${table.name} as live
            where rowid > ?1 and rowid <= ?2 and not exists (${keptRow(table.name, "live")})
          union all select row, ${select(wanted.columns.map((column) => `c${table.columns.indexOf(column)}`))}
            from _snapshot where name = '${table.name}' and row > ?1 and row <= ?2 and existed
          order by 1 limit ${PAGE_ROWS}`,
          after,
          through,
        )
        .raw(),
    ];
    const sizes = read(
      (cells) => cells.map((cell) => `ifnull(octet_length(${cell}), 0)`).join("+"),
      table.last,
    );
    let bytes = 0;
    const end = sizes.find(([, size], index) => {
      bytes += Number(size);
      return bytes >= PAGE_BYTES || index === PAGE_ROWS - 1;
    });
    const next = end && Number(end[0]);
    return { rows: read(String, next ?? table.last).map((row) => row.slice(1).map(cellOf)), next };
  }

  private keepEarlierRows({ name, columns }: Table, last: number): void {
    const isFirstChange = (row: string): string =>
      `${row}.rowid <= ${last} and not exists (${keptRow(name, row)})`;
    const cells = columns.map((column) => `old.${identifier(column)}`);
    for (const event of ["update", "delete"]) {
      this.sql.exec(`create trigger _snapshot_${name}_${event} before ${event} on ${name}
        when ${isFirstChange("old")} begin
        insert into _snapshot (name, row, existed, ${cells.map((_, index) => `c${index}`)})
          values ('${name}', old.rowid, 1, ${cells});
        ${pinTexts(cells)};
        end`);
    }
    // Once a table's last rows are deleted, new ones take earlier rowids.
    this.sql.exec(`create trigger _snapshot_${name}_insert after insert on ${name}
      when ${isFirstChange("new")} begin
      insert into _snapshot (name, row, existed) values ('${name}', new.rowid, 0);
      end`);
  }
}

const keptRow = (table: string, row: string): string =>
  `select 1 from _snapshot as kept where kept.name = '${table}' and kept.row = ${row}.rowid`;

const cellOf = (value: SqlValue): Cell =>
  value instanceof ArrayBuffer ? { hash: Buffer.from(value).toString("hex") } : value;

/** Also removes what an object left behind when it was dropped from memory during a backup. */
export function dropSnapshot(sql: Sql): void {
  if (!hasTable(sql, "_snapshot")) return;
  const triggers = "select name from sqlite_schema where type = 'trigger' and name glob '_snapshot_*'";
  for (const { name } of sql.exec<{ name: string }>(triggers).toArray()) sql.exec(`drop trigger ${name}`);
  sql.exec(`${UNPIN_TEXTS}; drop table _snapshot`);
}
