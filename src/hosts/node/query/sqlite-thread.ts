// The thread of a reader process that runs the queries.
import { parentPort } from "node:worker_threads";
import { failureOf } from "../../../kernel/answer.js";
import { errorCode, GrammarError, messageOf } from "../../../kernel/errors.js";
import type { Json } from "../../../kernel/json.js";
import { resultTooLarge } from "../../shared/query-rows.js";
import { badSql, noParameters, notReadOnly } from "../../shared/query-statement.js";
import { SqliteConnection, sqliteCode } from "../sqlite/connection.js";
import { hasParameters, NotOneQuery } from "../sqlite/statement.js";
import { type PackedRows, RowCollector } from "./rows.js";
import type { SqliteQuery, SqliteReply } from "./sqlite.js";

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
  const database = new SqliteConnection(file, { readOnly: true });
  try {
    // An endless sort then meets the memory limit, rather than filling the disk.
    database.pragma("temp_store = MEMORY");
    // This takes the query as a subquery, so a write or a second statement does not even compile.
    const statement = database.prepareExact(sql);
    if (statement.columns.length === 0) throw notReadOnly();
    if (hasParameters(sql)) throw noParameters();
    const collector = new RowCollector(statement.columns, maxBytes);
    for (const values of statement.iterate()) collector.add(values as (Json | Buffer)[]);
    return collector.finish();
  } finally {
    database.close();
  }
}

function explain(error: unknown, maxBytes: number): GrammarError {
  if (error instanceof GrammarError) return error;
  if (error instanceof NotOneQuery) return notReadOnly();
  const code = sqliteCode(error) || errorCode(error);
  if (VALUE_TOO_LARGE.test(code)) return resultTooLarge(maxBytes);
  if (!STORAGE_FAULT.test(code)) return badSql(`SQLite says: ${messageOf(error)}`);
  return new GrammarError(
    "unavailable",
    `The database cannot be read: ${messageOf(error)}.`,
    "Call again, and ask the owner to check the data folder if it persists.",
  );
}
