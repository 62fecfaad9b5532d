// A query runs on the object's one thread and connection, and nothing can stop it. So it is checked before it starts.
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { randomHex } from "../../../kernel/hash.js";
import type { RunQuery } from "../../../kernel/host/host.js";
import type { Json } from "../../../kernel/json.js";
import { OVER_BUDGET, within } from "../../../kernel/metering/meter.js";
import { resultTooLarge, rowMaker } from "../../shared/query-rows.js";
import { badSql } from "../../shared/query-statement.js";
import { HeavyWork } from "../heavy-work.js";
import type { SqlCursor, SqlValue, Storage } from "../platform.js";
import type { Connection } from "../store/connection.js";
import type { ObjectStore } from "../store/store.js";
import { refuseIfCostly } from "./cost.js";
import { type Instruction, tooLong } from "./program.js";
import { treeFinder } from "./tables.js";
import { type QueryText, readQuery } from "./text.js";

const MOST_ROWS = 100_000;
const HASH_BYTES = 32;

export function createRunQuery(store: ObjectStore, maxBytes: number): RunQuery {
  // Its own, so that a caller's other work does not wait out a query's rest.
  const heavy = new HeavyWork();
  return async (sql, signal, turn) => {
    const text = readQuery(sql);
    return heavy.run(turn, () =>
      store.whenFree((connection) => {
        signal.throwIfAborted();
        try {
          return rolledBack(connection.storage, () => answer(connection, text, maxBytes));
        } catch (error) {
          throw explain(error, maxBytes);
        }
      }),
    );
  };
}

/** Only an exception rolls a transaction back. */
function rolledBack(storage: Storage, read: () => Json[]): Json[] {
  try {
    return storage.transactionSync(() => {
      throw read();
    });
  } catch (thrown) {
    if (Array.isArray(thrown)) return thrown;
    throw thrown;
  }
}

function answer(connection: Connection, { select, arities }: QueryText, maxBytes: number): Json[] {
  const { sql } = connection.storage;
  const treeAt = treeFinder(sql);
  function start(statement: string): SqlCursor<unknown> {
    const program = sql.exec<Instruction>(`explain ${statement}`).toArray();
    if (
      within({ steps: 10_000_000, countsRisks: true }, () => refuseIfCostly(program, arities, treeAt)) ===
      OVER_BUDGET
    )
      throw tooLong();
    return sql.exec(statement);
  }
  // As a subquery, a write does not even compile.
  const bounded = `select * from (${select}) limit ${MOST_ROWS + 1}`;
  const cursor = start(bounded);
  const names = cursor.columnNames.map(withoutSuffix);
  const marker = randomHex(16);
  const jsonOf = (value: SqlValue): Json | Buffer => {
    if (typeof value === "string" && value.startsWith(marker)) return BigInt(value.slice(marker.length));
    if (!(value instanceof ArrayBuffer)) return value;
    return (value.byteLength === HASH_BYTES && wholeText(connection, value, maxBytes)) || Buffer.from(value);
  };
  function collect(rows: Iterable<SqlValue[]>, isExact: boolean): Json[] | undefined {
    const makeRow = rowMaker(names, maxBytes);
    const result: Json[] = [];
    try {
      for (const values of rows) {
        if (!isExact && values.some(mayBeRounded)) return undefined;
        if (result.push(makeRow(values.map(jsonOf))) > MOST_ROWS) throw tooManyRows();
      }
      return result;
    } finally {
      // A cursor cannot be closed, and one that is left open keeps its memory and its hold on the database.
      for (const _ of rows);
    }
  }
  return (
    collect(cursor.raw(), false) ??
    (collect(start(withIntegersAsText(bounded, names.length, marker)).raw(), true) as Json[])
  );
}

/** In a subquery, SQLite tells columns of one name apart as `key`, `key:1`. */
function withoutSuffix(name: string, index: number, names: string[]): string {
  const plain = name.replace(/:\d+$/, "");
  return names.slice(0, index).some((other) => other.toLowerCase() === plain.toLowerCase()) ? plain : name;
}

/** The platform gives every number as a double. */
const mayBeRounded = (value: SqlValue): boolean => Number.isInteger(value) && !Number.isSafeInteger(value);

/** The OFFSET keeps SQLite from merging the two, which would work out each value again for each mention. */
function withIntegersAsText(statement: string, count: number, marker: string): string {
  const columns = Array.from({ length: count }, (_, index) => `c${index}`);
  const marked = columns.map((name) => `iif(typeof(${name}) = 'integer', '${marker}' || ${name}, ${name})`);
  return `with "${marker}"(${columns}) as (${statement} offset 0) select ${marked} from "${marker}"`;
}

function wholeText(connection: Connection, hash: ArrayBuffer, maxBytes: number): string | undefined {
  const [text] = connection.all<{ bytes: number }>("select bytes from _long_texts where id = ?", [hash]);
  if (text && text.bytes > maxBytes) throw resultTooLarge(maxBytes);
  return text && (connection.whole(hash) as string);
}

const tooManyRows = (): GrammarError =>
  new GrammarError(
    "too_large",
    `The query's result has over ${MOST_ROWS} rows, which is the most on Cloudflare.`,
    "Ask for fewer, with WHERE or LIMIT.",
    { ran: true },
  );

function explain(error: unknown, maxBytes: number): unknown {
  if (error instanceof GrammarError) return error;
  if (error instanceof RangeError) return tooLong();
  const [, words = "", code = ""] = /^(.*?)(?: at offset \d+)?: (SQLITE_\w+)/s.exec(messageOf(error)) ?? [];
  if (code === "SQLITE_TOOBIG" && !words.includes("statement")) return resultTooLarge(maxBytes);
  return /^SQLITE_(?:ERROR|AUTH|MISMATCH|NOMEM|TOOBIG)/.test(code) ? badSql(`SQLite says: ${words}`) : error;
}
