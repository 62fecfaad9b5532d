import type { Client, FieldDef, QueryConfig } from "pg";
import { errorCode, GrammarError, messageOf } from "../../../kernel/errors.js";
import { type Json, parseJson, parseNumber } from "../../../kernel/json.js";
import { untilAborted } from "../../../util/time.js";
import { resultTooLarge } from "../../shared/query-rows.js";
import { badSql } from "../../shared/query-statement.js";
import { restoreText } from "../postgres-text.js";
import { RowCollector, unpackRows } from "./rows.js";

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

const FETCH_BATCH = "FETCH 500 FROM answer";

// "$user" in the search path would mean another schema once the role changes.
const PIN_SETTINGS = `
  SELECT set_config('search_path', coalesce(string_agg(quote_ident(name), ','), ''), true)
    FROM unnest(current_schemas(false)) AS name;
  SET LOCAL bytea_output = hex`;

/** Ends the query if this server is killed. It needs PostgreSQL 14. */
const WATCH_CLIENT = "SET LOCAL client_connection_check_interval = 1000";

const DROP_PRIVILEGES = "SET LOCAL ROLE pg_read_all_data";

// A SELECT can take the login role back with set_config('role', …), except inside a SECURITY DEFINER
// function. This one is never committed.
const CREATE_FENCE = `
  CREATE FUNCTION pg_temp.next_batch() RETURNS SETOF text LANGUAGE plpgsql SECURITY DEFINER AS $$
    DECLARE item record;
    BEGIN
      FOR item IN EXECUTE '${FETCH_BATCH}' LOOP RETURN NEXT item::text; END LOOP;
    END $$`;

interface Cursor {
  fields: FieldDef[];
  /** Empty at the end. */
  nextBatch(): Promise<TextRow[]>;
}

/** Makes the open transaction read-only, with as few privileges as it can, and declares the query in it. */
async function openCursor(client: Client, sql: string): Promise<Cursor> {
  await client.query(PIN_SETTINGS);
  await ifAllowed(client, WATCH_CLIENT);
  const fenced = (await ifAllowed(client, DROP_PRIVILEGES)) && (await ifAllowed(client, CREATE_FENCE));
  await client.query("SET TRANSACTION READ ONLY");
  // A cursor takes nothing but a SELECT, and the extended protocol nothing but one statement.
  const declaration: QueryConfig & { queryMode: "extended" } = {
    text: `DECLARE answer NO SCROLL CURSOR FOR ${sql}`,
    queryMode: "extended",
  };
  await client.query(declaration);
  const { fields } = await client.query("FETCH 0 FROM answer");

  const fetch = async (text: string) => (await client.query<TextRow>({ text, rowMode: "array" })).rows;
  const fetchFenced = async () =>
    (await fetch("SELECT pg_temp.next_batch()")).map(([record]) => splitRecord(record ?? "()"));
  return { fields, nextBatch: fenced ? fetchFenced : () => fetch(FETCH_BATCH) };
}

async function ifAllowed(client: Client, statement: string): Promise<boolean> {
  try {
    await client.query(`SAVEPOINT attempt; ${statement}; RELEASE attempt`);
    return true;
  } catch {
    await client.query("ROLLBACK TO attempt; RELEASE attempt");
    return false;
  }
}

/** A row in PostgreSQL's text format. */
export type TextRow = (string | null)[];

const BOOLEAN = 16;
const BYTEA = 17;
/** int8, int2, int4, oid, float4, float8 and numeric. */
const NUMBERS = new Set([20, 21, 23, 26, 700, 701, 1700]);
/** json and jsonb. */
const JSONS = new Set([114, 3802]);

/** A value as SQLite would give it, where SQLite has such a type. */
function decodeValue(text: string | null, type: number): Json | Buffer {
  if (text === null) return null;
  if (NUMBERS.has(type)) return parseNumber(text);
  if (type === BOOLEAN) return text === "t" ? 1 : 0;
  if (type === BYTEA) return Buffer.from(text.slice("\\x".length), "hex");
  return JSONS.has(type) ? parseJson(text) : restoreText(text);
}

/** The fields of a row that was cast to text, such as `(1,,"say ""hi""")`. An empty one is NULL. */
export function splitRecord(record: string): TextRow {
  const fields: TextRow = [];
  let start = 1;
  let inQuotes = false;
  for (let index = start; index < record.length; index++) {
    const char = record[index];
    if (char === '"') inQuotes = !inQuotes;
    else if (!inQuotes && (char === "," || char === ")")) {
      fields.push(unquote(record.slice(start, index)));
      start = index + 1;
    }
  }
  return fields;
}

function unquote(field: string): string | null {
  if (!field.startsWith('"')) return field || null;
  return field.slice(1, -1).replaceAll('""', '"').replaceAll("\\\\", "\\");
}
