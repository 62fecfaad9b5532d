// A backup takes many requests, and the one connection cannot stay in a transaction between them. So nothing is held.
// Triggers instead keep, in `_snapshot`, what an earlier row was before its first change. New rows lie past each
// table's last rowid and cost nothing, and they are nearly all that calls write.
import { GrammarError } from "../../../kernel/errors.js";
import { newId } from "../../../kernel/hash.js";
import { type Cell, identifier, type StepAnswer, type Table } from "../../shared/move.js";
import type { SqlValue } from "../platform.js";
import { pinTexts, UNPIN_TEXTS } from "../store/long-texts.js";
import { hasTable, type Sql, serverTables } from "../store/tables.js";

const PAGE_ROWS = 2000;
const PAGE_BYTES = 1024 * 1024;
/** A page is measured a few rows at a time, since every row that is read counts against the plan. */
const MEASURED_ROWS = 50;
const CHANGES = "select total_changes()";

type Select = (cells: string[]) => string;

const sizeOf: Select = (cells) => cells.map((cell) => `ifnull(octet_length(${cell}), 0)`).join("+");

/** The caller gives it the connection, with no transaction open. */
export class Snapshot {
  readonly id = newId("snap");
  readonly tables = new Map<string, Table & { last: number | null }>();
  readonly format: number;
  /** The connection's count of changes, if the server is closed and so there are no triggers. */
  private readonly changes?: number;

  /** That of a closed server writes nothing. */
  constructor(
    private readonly sql: Sql,
    readonly isOfClosedServer: boolean,
  ) {
    const tables = serverTables(sql);
    for (const table of tables)
      this.tables.set(table.name, { ...table, last: this.number(`select max(rowid) from ${table.name}`) });
    this.format = (this.tables.has("migrations") && this.number("select count(*) from migrations")) || 0;
    if (isOfClosedServer) {
      this.changes = this.number(CHANGES) ?? 0;
      return;
    }
    dropSnapshot(sql);
    const widest = Math.max(...tables.map(({ columns }) => columns.length));
    sql.exec(`create table _snapshot (name text, row integer, existed integer,
      ${Array.from({ length: widest }, (_, index) => `c${index}`)}, primary key (name, row)) without rowid`);
    for (const table of this.tables.values())
      if (table.last !== null) this.keepEarlierRows(table, table.last);
  }

  isIntact(): boolean {
    return !this.isOfClosedServer || this.number(CHANGES) === this.changes;
  }

  page(wanted: Table, after = Number.MIN_SAFE_INTEGER): StepAnswer<"rows"> {
    const table = this.tables.get(wanted.name);
    if (!table || wanted.columns.some((column) => !table.columns.includes(column)))
      throw new GrammarError("not_found", "The server has no such table.", "Upgrade grammar.");
    const read = (select: Select, from: number, through: number | null, limit: number): SqlValue[][] => {
      const live = `select rowid, ${select(wanted.columns.map(identifier))} from ${table.name} as live
        where rowid > ?1 and rowid <= ?2`;
      const earlier = `and not exists (${keptRow(table.name, "live")})
        union all select row, ${select(wanted.columns.map((column) => `c${table.columns.indexOf(column)}`))}
        from _snapshot where name = '${table.name}' and row > ?1 and row <= ?2 and existed`;
      const query = `${live} ${this.isOfClosedServer ? "" : earlier} order by 1 limit ${limit}`;
      return [...this.sql.exec(query, from, through).raw()];
    };
    let [end, rows, bytes] = [after, 0, 0];
    const pageTo = (next?: number): StepAnswer<"rows"> => ({
      rows: read(String, after, end, rows).map((row) => row.slice(1).map(cellOf)),
      next,
    });
    for (;;) {
      const sizes = read(sizeOf, end, table.last, MEASURED_ROWS);
      for (const [rowid, size] of sizes) {
        end = Number(rowid);
        bytes += Number(size);
        if (++rows === PAGE_ROWS || bytes >= PAGE_BYTES) return pageTo(end);
      }
      if (sizes.length < MEASURED_ROWS) return pageTo();
    }
  }

  private number(query: string): number | null {
    const [[value] = []] = [...this.sql.exec(query).raw()];
    return value as number | null;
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
