// The driver cuts text at its first NUL, both when it binds and when it reads, and stored text may hold NULs.
// So such text goes in as a blob that SQLite casts, and comes out as hex behind a marker.
import type { DatabaseSyncInstance, StatementSyncInstance } from "@photostructure/sqlite";

export type SqlValue = string | number | bigint | Uint8Array | null;

/** Quoted text and comments are matched so that a `?` or a `;` inside them is passed over. */
const TOKEN = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|\/\*.*?(?:\*\/|$)|\?|(?<![\w$])[:@$]\w+/gs;
const WRITE = /^\s*(?:insert|update|delete|replace)\b/i;
const RETURNED_COLUMNS = /\breturning\s+(?:\*|"?\w+"?(?:\s*,\s*"?\w+"?)*)[\s;]*$/i;
const NOT_A_SUBQUERY = /^\s*(?:pragma|explain)\b/i;
const HEX_MARKER = 1;

export const hasParameters = (sql: string): boolean =>
  (sql.match(TOKEN) ?? []).some((token) => /^[?:@$]/.test(token));

/** The SQL is valid and gives rows, but cannot stand as a subquery. */
export class NotOneQuery extends Error {}

/** A prepared statement that moves text whole. */
export class Statement {
  readonly columns: string[];
  readonly #sql: string;
  readonly #prepared: StatementSyncInstance;

  constructor(
    private readonly database: DatabaseSyncInstance,
    sql: string,
    private readonly bigints: boolean,
  ) {
    const plain = this.#prepare(sql);
    this.columns = plain.columns().map(({ name }) => name);
    this.#sql = this.columns.length > 0 ? withWholeColumns(sql, this.columns, bigints) : sql;
    try {
      this.#prepared = this.#sql === sql ? plain : this.#prepare(this.#sql);
    } catch (cause) {
      throw new NotOneQuery(`This is not a single query: ${sql}`, { cause });
    }
    if (plain !== this.#prepared) plain.close();
  }

  run(parameters: readonly unknown[] = []): { changes: number | bigint; lastInsertRowid: number | bigint } {
    const [statement, values] = this.#bind(parameters);
    return statement.run(...values);
  }

  /** Rows as objects, by column name. */
  all<Row = Record<string, SqlValue>>(parameters: readonly unknown[] = []): Row[] {
    const [statement, values] = this.#bind(parameters);
    return statement.all(...values).map((cells: SqlValue[]) => {
      const row: Record<string, SqlValue> = {};
      for (let index = 0; index < cells.length; index++)
        row[this.columns[index] as string] = decode(cells[index] as SqlValue);
      return row as Row;
    });
  }

  /** Rows as lists, read one at a time. */
  *iterate(): Generator<SqlValue[]> {
    for (const cells of this.#prepared.iterate()) yield (cells as SqlValue[]).map(decode);
  }

  #prepare(sql: string): StatementSyncInstance {
    return this.database.prepare(sql, { returnArrays: true, readBigInts: this.bigints });
  }

  #bind(parameters: readonly unknown[]): [StatementSyncInstance, readonly unknown[]] {
    if (!parameters.some(holdsNul)) return [this.#prepared, parameters];
    let index = 0;
    const sql = this.#sql.replace(TOKEN, (token) =>
      token === "?" && holdsNul(parameters[index++]) ? "cast(? as text)" : token,
    );
    return [this.#prepare(sql), parameters.map((value) => (holdsNul(value) ? Buffer.from(value) : value))];
  }
}

const holdsNul = (value: unknown): value is string => typeof value === "string" && value.includes("\0");

/** The same statement, with each result column encoded for `decode`. */
function withWholeColumns(sql: string, columns: string[], bigints: boolean): string {
  if (NOT_A_SUBQUERY.test(sql)) return sql;
  if (WRITE.test(sql)) {
    // The clause is written afresh from the result's names, so an alias would read the wrong column.
    const clause = RETURNED_COLUMNS.exec(sql);
    if (!clause) throw new NotOneQuery(`A write can return only columns, under their own names: ${sql}`);
    const returned = columns.map((name) => encode(`"${name}"`, bigints));
    return `${sql.slice(0, clause.index)}returning ${returned}`;
  }
  const names = columns.map((_, index) => `c${index}`);
  const query = sql.replace(TOKEN, (token) => (/^[-/]/.test(token) ? " " : token)).replace(/[\s;]+$/, "");
  // The offset stops SQLite from merging the two queries, which would compute each column several times.
  return `with _result(${names}) as (${query})
    select ${names.map((name) => encode(name, bigints))} from (select * from _result limit -1 offset 0)`;
}

function encode(column: string, bigints: boolean): string {
  const needsHex = `instr(cast(${column} as blob), x'00') or unicode(${column}) = ${HEX_MARKER}`;
  // Without bigints the driver throws on an integer beyond 2^53, where a rounded number will do.
  return `case typeof(${column})
    when 'text' then iif(${needsHex}, char(${HEX_MARKER}) || hex(${column}), ${column})
    ${bigints ? "" : `when 'integer' then ${column} + 0.0`}
    else ${column} end`;
}

function decode(value: SqlValue): SqlValue {
  if (typeof value === "string")
    return value.charCodeAt(0) === HEX_MARKER ? Buffer.from(value.slice(1), "hex").toString() : value;
  return value instanceof Uint8Array ? Buffer.from(value.buffer, value.byteOffset, value.length) : value;
}
