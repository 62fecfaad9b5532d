import type { Client, FieldDef, QueryConfig } from "pg";
import { splitRecord, type TextRow } from "./postgres-values.js";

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
export async function openCursor(client: Client, sql: string): Promise<Cursor> {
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
