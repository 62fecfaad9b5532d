// The thread of a reader process that runs the queries.
import { parentPort } from "node:worker_threads";
import Sqlite from "better-sqlite3";
import { failureOf } from "../../../kernel/answer.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import type { Json } from "../../../kernel/json.js";
import { errorCode } from "../error-code.js";
import { type PackedRows, RowCollector, resultTooLarge } from "./rows.js";
import type { SqliteQuery, SqliteReply } from "./sqlite.js";
import { badSql, notReadOnly } from "./statement.js";

const STORAGE_FAULT = /^SQLITE_(?:BUSY|CANTOPEN|CORRUPT|IOERR|NOTADB)/;
const VALUE_TOO_LARGE = /^(?:SQLITE_TOOBIG|ERR_STRING_TOO_LONG)$/;

parentPort?.on("message", (query: SqliteQuery) => parentPort?.postMessage(answer(query)));

function answer(query: SqliteQuery): SqliteReply {
  try {
    return { ok: true, rows: select(query) };
  } catch (error) {
    return failureOf(explain(error, query.maxBytes));
  }
}

function select({ file, sql, maxBytes }: SqliteQuery): PackedRows {
  // Opening is cheap, and an idle reader then holds nothing that a checkpoint or a restore waits for.
  const database = new Sqlite(file, { readonly: true, fileMustExist: true });
  try {
    // An endless sort then meets the memory limit, rather than filling the disk.
    database.pragma("temp_store = MEMORY");
    const statement = database.prepare<[], (Json | Buffer)[]>(sql);
    if (!statement.reader || !statement.readonly) throw notReadOnly();
    const names = statement.columns().map(({ name }) => name);
    const collector = new RowCollector(names, maxBytes);
    for (const values of statement.safeIntegers().raw().iterate()) collector.add(values);
    return collector.finish();
  } finally {
    database.close();
  }
}

function explain(error: unknown, maxBytes: number): GrammarError {
  if (error instanceof GrammarError) return error;
  if (VALUE_TOO_LARGE.test(errorCode(error))) return resultTooLarge(maxBytes);
  if (!STORAGE_FAULT.test(errorCode(error))) return badSql(`SQLite says: ${messageOf(error)}`);
  return new GrammarError(
    "unavailable",
    `The database cannot be read: ${messageOf(error)}.`,
    "Call again, and ask the owner to check the data folder if it persists.",
  );
}
