import type { Client } from "pg";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import type { Json } from "../../../kernel/json.js";
import { errorCode } from "../../../util/error-code.js";
import { untilAborted } from "../../../util/until-aborted.js";
import { openCursor } from "./postgres-cursor.js";
import { decodeValue } from "./postgres-values.js";
import { RowCollector, resultTooLarge, unpackRows } from "./rows.js";
import { badSql } from "./statement.js";

const CANCEL_TIMEOUT_MS = 5_000;
/** What the protocol may add to a result: blobs come as hex, and there are messages besides rows. */
const wireLimit = (maxBytes: number): number => 2 * maxBytes + 256 * 1024;
/** The SQLSTATE classes of connections, resources, shutdowns and the system, which are not the query's fault. */
const SERVER_FAULT = /^(?:080|53|57P|58)/;

interface PostgresQuery {
  url: string;
  sql: string;
  maxBytes: number;
}

/** Runs a query on a connection that is thrown away, and with it any lock or setting that the query took. */
export async function queryPostgres(
  { url, sql, maxBytes }: PostgresQuery,
  signal: AbortSignal,
): Promise<Json[]> {
  const { default: pg } = await import("pg");
  const newClient = (timeout?: number): Client =>
    new pg.Client({
      connectionString: url,
      application_name: "grammar query",
      connectionTimeoutMillis: timeout,
      query_timeout: timeout,
      types: { getTypeParser: () => (text: string) => text },
      // A lost connection also fails the query that is waiting on it.
    }).on("error", () => {});

  const client = newClient();
  let backend: string | undefined;
  try {
    backend = await untilAborted(begin(client), signal);
    return await untilAborted(
      Promise.race([select(client, sql, maxBytes), overflow(client, maxBytes)]),
      signal,
    );
  } catch (error) {
    const refused = error instanceof pg.DatabaseError && !SERVER_FAULT.test(errorCode(error));
    if (backend && refused) throw badSql(`PostgreSQL says: ${error.message}`);
    // Closing the connection does not stop a backend that is busy.
    if (backend) await terminate(newClient(CANCEL_TIMEOUT_MS), backend);
    signal.throwIfAborted();
    throw error instanceof GrammarError ? error : unreachable(error);
  } finally {
    hangUp(client);
  }
}

/** Answers with the id of the process that serves the transaction. */
async function begin(client: Client): Promise<string | undefined> {
  await client.connect();
  await client.query("BEGIN");
  return (await client.query<{ pid: string }>("SELECT pg_backend_pid() AS pid")).rows[0]?.pid;
}

async function select(client: Client, sql: string, maxBytes: number): Promise<Json[]> {
  const { fields, nextBatch } = await openCursor(client, sql);
  const names = fields.map(({ name }) => name);
  const collector = new RowCollector(names, maxBytes);
  for (let batch = await nextBatch(); batch.length > 0; batch = await nextBatch()) {
    for (const row of batch) {
      collector.add(fields.map(({ dataTypeID }, index) => decodeValue(row[index] ?? null, dataTypeID)));
    }
  }
  return unpackRows(collector.finish());
}

/** Fails once too much has arrived, since the driver would buffer a batch of any size before showing it. */
function overflow(client: Client, maxBytes: number): Promise<never> {
  const { stream } = client.connection;
  let received = 0;
  return new Promise((_resolve, reject) => {
    stream.on("data", (chunk: Buffer) => {
      received += chunk.length;
      if (received <= wireLimit(maxBytes)) return;
      stream.pause();
      reject(resultTooLarge(maxBytes));
    });
  });
}

async function terminate(client: Client, backend: string): Promise<void> {
  try {
    await client.connect();
    await client.query("SELECT pg_terminate_backend($1)", [backend]);
  } catch {
    // The backend's own check for a lost client remains.
  } finally {
    hangUp(client);
  }
}

/** Says goodbye without waiting for a server that may never answer. */
function hangUp(client: Client): void {
  client.end().catch(() => {});
  client.connection.stream.destroy();
}

function unreachable(error: unknown): GrammarError {
  return new GrammarError(
    "unavailable",
    `The database could not run the query: ${messageOf(error) || errorCode(error)}.`,
    "Call again, and ask the owner to check --database-url and --query-database-url if it persists.",
  );
}
