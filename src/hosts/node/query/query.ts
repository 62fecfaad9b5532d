import type { RunQuery } from "../../../kernel/host/host.js";
import { InFlight } from "../../../kernel/host/in-flight.js";
import { Semaphore } from "../../../util/concurrency.js";
import { refuseAllButSelect } from "../../shared/query-statement.js";
import { queryPostgres } from "./postgres.js";
import { SqliteReaders } from "./sqlite.js";

const MAX_CONCURRENT_QUERIES = 4;

interface QueryOptions {
  database: { file: string } | { url: string };
  /** For the rows as JSON. */
  maxBytes: number;
}

export function createRunQuery({ database, maxBytes }: QueryOptions): {
  run: RunQuery;
  close(): Promise<void>;
} {
  const inFlight = new InFlight();
  const slots = new Semaphore(MAX_CONCURRENT_QUERIES);
  const readers = new SqliteReaders();
  const query = (sql: string, signal: AbortSignal): ReturnType<RunQuery> =>
    "file" in database
      ? readers.query({ file: database.file, sql, maxBytes }, signal)
      : queryPostgres({ url: database.url, sql, maxBytes }, signal);

  return {
    async run(sql, callerSignal) {
      refuseAllButSelect(sql);
      return inFlight.run(callerSignal, (signal) => slots.run(signal, () => query(sql, signal)));
    },
    async close() {
      await inFlight.close();
      await readers.close();
    },
  };
}
