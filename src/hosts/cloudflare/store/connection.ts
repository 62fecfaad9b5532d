import type { SqlValue, Storage } from "../platform.js";
import { explainQuota } from "../quotas.js";
import { idOf, isLong, LongTexts } from "./long-texts.js";

const MAX_PARAMETERS = 100;
const WRITE = /^\s*(?:insert|update|with)\b/i;
const REDEFINITION = /^\s*(?:create|alter|drop) table (?:if (?:not )?exists )?"?(\w+)/i;
/** Quoted text is matched so that a `?` inside it is passed over. */
const PLACEHOLDER = /'[^']*'|"[^"]*"|\?/g;

/** Becomes text only as it is bound, since a long string would be taken for a value to store in parts. */
export class JsonList {
  constructor(readonly values: readonly unknown[]) {}
}

/** The object's one connection, without the platform's limits on a row's size and a statement's parameters. */
export class Connection {
  /** As the platform bills them. */
  rowsRead = 0;
  private readonly texts: LongTexts;

  constructor(readonly storage: Storage) {
    this.texts = new LongTexts(storage.sql);
  }

  all<Row>(sql: string, parameters: readonly unknown[] = []): Row[] {
    try {
      const rows = this.execute(sql, parameters);
      for (const row of rows) for (const column in row) row[column] = this.whole(row[column] as SqlValue);
      return rows as Row[];
    } catch (error) {
      throw explainQuota(error);
    }
  }

  run(sql: string, parameters: readonly unknown[] = []): void {
    this.all(sql, parameters);
  }

  /** The rows all have the same columns. */
  insert(table: string, rows: object[]): void {
    const columns = Object.keys(rows[0] ?? {});
    const sql = `insert into ${table} (${columns}) values (${columns.map(() => "?")})`;
    for (const row of rows as Record<string, unknown>[])
      this.run(
        sql,
        columns.map((column) => row[column]),
      );
  }

  /** A value as it was stored, given what its column holds. */
  whole(value: SqlValue): string | number | null {
    return value instanceof ArrayBuffer ? this.texts.read(value) : value;
  }

  private execute(sql: string, parameters: readonly unknown[]): Record<string, SqlValue>[] {
    const [, table] = REDEFINITION.exec(sql) ?? [];
    if (table) {
      // Every wake asks for one, and must write nothing.
      if (/if not exists/i.test(sql) && this.all("select 1 from pragma_table_info(?)", [table]).length > 0)
        return [];
      this.texts.redefine(table, () => this.storage.sql.exec(sql));
      return [];
    }
    const long: { id: Uint8Array; text: string }[] = [];
    const values = parameters.map((value) => {
      if (value instanceof JsonList) return JSON.stringify(value.values);
      if (typeof value !== "string") return value;
      // The platform would store half of a surrogate pair as bytes that are not UTF-8.
      const text = value.toWellFormed();
      if (!isLong(text)) return text;
      const id = idOf(text);
      long.push({ id, text });
      return id;
    });
    const run = () => {
      const cursor = this.storage.sql.exec(...withinParameterLimit(sql, values));
      const rows = cursor.toArray();
      this.rowsRead += cursor.rowsRead;
      return rows;
    };
    if (long.length === 0 || !WRITE.test(sql)) return run();
    return this.storage.transactionSync(() => this.texts.holding(long, run));
  }
}

const PACKED_CHARACTERS = 256 * 1024;
const PACKED_VALUES = 64;

/** Past the limit, values travel together as JSON lists, from which the statement picks them. */
function withinParameterLimit(sql: string, values: unknown[]): [string, ...unknown[]] {
  if (values.length <= MAX_PARAMETERS) return [sql, ...values];
  const perList = Math.max(PACKED_VALUES, Math.ceil(values.length / (MAX_PARAMETERS / 2)));
  const lists: unknown[][] = [];
  let [index, characters] = [0, 0];
  const text = sql.replace(PLACEHOLDER, (token) => {
    if (token !== "?") return token;
    const value = values[index++];
    if (value instanceof Uint8Array) return `x'${Buffer.from(value).toString("hex")}'`;
    characters += typeof value === "string" ? value.length : 0;
    let list = lists.at(-1);
    if (!list || list.length === perList || characters > PACKED_CHARACTERS) {
      list = [];
      lists.push(list);
      characters = typeof value === "string" ? value.length : 0;
    }
    return `(?${lists.length}->>${list.push(value) - 1})`;
  });
  return [text, ...lists.map((list) => JSON.stringify(list))];
}
