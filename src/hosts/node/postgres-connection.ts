import type { PostgresPoolClient } from "kysely";
import pg from "pg";
import { protectText, restoreText } from "../../kernel/store/postgres-text.js";

const CONNECT_TIMEOUT_MS = 10_000;
const { INT2, INT4, INT8, TEXT } = pg.types.builtins;

export function typesWith(parseInteger: (text: string) => number | bigint): pg.CustomTypesConfig {
  const types = new pg.TypeOverrides();
  for (const type of [INT2, INT4, INT8]) types.setTypeParser(type, parseInteger);
  types.setTypeParser(TEXT, restoreText);
  return types;
}

export const connectionConfig = (url: string): pg.ClientConfig => ({
  connectionString: url,
  types: typesWith(Number),
  connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
});

/** A connection as Kysely takes it, through which text with NUL can be stored. */
export function protectedClient(client: pg.ClientBase, release = (): void => {}): PostgresPoolClient {
  const query = (sql: string, parameters: unknown[]): Promise<unknown> =>
    client.query(
      sql,
      parameters.map((value) => (typeof value === "string" ? protectText(value) : value)),
    );
  return { query: query as PostgresPoolClient["query"], release };
}
