import { noteWork } from "../../../util/time.js";
import { identifier } from "../../shared/move.js";
import type { Storage } from "../platform.js";
import { INLINE_BYTES } from "../store/long-texts.js";

/** For one query, in all. Columns that would take more are taken to be as large as they can be. */
const MOST_MEASURED_CELLS = 2_000_000;
const CELLS_PER_MS = 3000;
/** No number is longer as text. */
export const NUMBER_BYTES = 32;

/** The bytes of the largest of some values, and of them all. */
export type Size = { max: number; total: number };

/** A table or an index, as a cursor reads it. */
export interface Tree {
  table: Table;
  /** By position. The row's number is null. */
  columns: (string | null)[];
  /** How many of the first columns find at most one row. */
  uniqueBy?: number;
}

/** What is known of one table, for one query. Rows read are billed, so each fact is asked for only when needed. */
class Table {
  readonly rows: number;
  readonly types: Map<string, string>;
  /** The primary key, if that is one column. */
  readonly key?: string;
  /** The columns that the query reads. Only these are measured, and all in one pass. */
  readonly wanted = new Set<string>();
  private measured?: Map<string, Size & { isInParts: boolean }>;

  constructor(
    private readonly sql: Storage["sql"],
    readonly name: string,
    private readonly budget: { cells: number },
  ) {
    const columns = sql
      .exec<{ name: string; type: string; pk: number }>("select * from pragma_table_info(?)", name)
      .toArray();
    this.types = new Map(columns.map(({ name, type }) => [name, type]));
    const keys = columns.filter(({ pk }) => pk > 0);
    this.key = keys.length === 1 ? keys[0]?.name : undefined;
    const from = `from ${identifier(name)}`;
    const [span] = sql.exec(`select (select max(rowid) ${from}) - (select min(rowid) ${from}) + 1 as rows`);
    this.rows = Number(span?.rows);
  }

  sizeOf(column: string | null, measures: boolean): Size {
    if (column === null || !this.canBeLong(column))
      return { max: NUMBER_BYTES, total: NUMBER_BYTES * this.rows };
    // A part is up to three bytes for each of twice as many characters.
    const max = this.name === "_long_text_parts" ? 6 * INLINE_BYTES : INLINE_BYTES;
    return (measures && this.measure()?.get(column)) || { max, total: max * this.rows };
  }

  holdsParts(column: string): boolean {
    if (this.types.get(column) !== "TEXT" || this.name.startsWith("_")) return false;
    if (this.sql.exec("select 1 from _long_texts limit 1").toArray().length === 0) return false;
    return this.measure()?.get(column)?.isInParts ?? true;
  }

  private canBeLong(column: string): boolean {
    return /TEXT|BLOB/i.test(this.types.get(column) ?? "");
  }

  private measure(): Table["measured"] {
    if (this.measured) return this.measured;
    const names = [...this.wanted].filter((name) => this.canBeLong(name));
    const cells = this.rows * names.length;
    if (cells > this.budget.cells) return undefined;
    this.budget.cells -= cells;
    noteWork(cells / CELLS_PER_MS);
    const facts = names
      .map(identifier)
      .map(
        (name) =>
          `json_array(max(octet_length(${name})), total(octet_length(${name})), max(typeof(${name}) = 'blob'))`,
      );
    const [row = []] = this.sql.exec(`select ${facts} from ${identifier(this.name)}`).raw();
    this.measured = new Map(
      names.map((name, index) => {
        const [max, total, blobs] = JSON.parse(row[index] as string) as (number | null)[];
        return [name, { max: max ?? 0, total: total ?? 0, isInParts: blobs === 1 }];
      }),
    );
    return this.measured;
  }
}

/** Finds tables and indexes by their first pages, which is how a compiled query names them. */
export function treeFinder(sql: Storage["sql"]): (page: number) => Tree {
  const tables = new Map<string, Table>();
  const budget = { cells: MOST_MEASURED_CELLS };
  let schema: { name: string; tbl_name: string; rootpage: number }[] | undefined;
  return (page) => {
    schema ??= sql
      .exec<NonNullable<typeof schema>[number]>("select name, tbl_name, rootpage from sqlite_schema")
      .toArray();
    const { name = "sqlite_schema", tbl_name = name } =
      schema.find(({ rootpage }) => rootpage === page) ?? {};
    const table = tables.get(tbl_name) ?? new Table(sql, tbl_name, budget);
    tables.set(tbl_name, table);
    if (name === tbl_name) return { table, columns: [...table.types.keys()] };
    const keys = sql.exec<{ name: string | null }>("select name from pragma_index_info(?)", name).toArray();
    const unique = sql.exec('select 1 from pragma_index_list(?) where name = ? and "unique"', tbl_name, name);
    return {
      table,
      columns: keys.map((key) => key.name),
      uniqueBy: unique.toArray().length > 0 ? keys.length : undefined,
    };
  };
}
