import {
  type Compilable,
  type CompiledQuery,
  type Expression,
  expressionBuilder,
  PostgresAdapter,
  type RawBuilder,
  type SelectQueryBuilder,
  sql,
} from "kysely";
import type { Database } from "./store.js";

/**
 * For the few queries that every call makes, where building the text costs more than running it.
 * It is built once for each kind of database, and each run gives all of its parameters, in order.
 */
export function prepared<Row>(
  build: (db: Database) => Compilable<Row>,
): (db: Database, ...parameters: unknown[]) => Promise<Row[]> {
  const compiled = new WeakMap<object, CompiledQuery<Row>>();
  return async (db, ...parameters) => {
    const executor = db.getExecutor();
    const query = compiled.get(executor.adapter.constructor) ?? build(db).compile();
    compiled.set(executor.adapter.constructor, query);
    return (await executor.executeQuery({ ...query, parameters })).rows as Row[];
  };
}

/** Stores a value unless the name already has one, and says whether this caller's was the first. */
export async function setOnce(db: Database, name: string, value: string): Promise<boolean> {
  // Each start asks, and must succeed where the database takes no writes.
  if ((await readSetting(db, name)) !== undefined) return false;
  const inserted = await db
    .insertInto("settings")
    .values({ name, value })
    .onConflict((conflict) => conflict.doNothing())
    .returning("name")
    .executeTakeFirst();
  return inserted !== undefined;
}

export async function writeSetting(db: Database, name: string, value: string): Promise<void> {
  await db
    .insertInto("settings")
    .values({ name, value })
    .onConflict((conflict) => conflict.column("name").doUpdateSet({ value }))
    .execute();
}

export async function readSetting(db: Database, name: string): Promise<string | undefined> {
  return (await db.selectFrom("settings").select("value").where("name", "=", name).executeTakeFirst())?.value;
}

/** Text that sorts and compares by its bytes, as SQLite's does, whatever PostgreSQL's locale is. */
export function byBytes(db: Database, text: string | Expression<string>): RawBuilder<string> {
  const value = typeof text === "string" ? sql.ref(text) : text;
  return db.getExecutor().adapter instanceof PostgresAdapter ? sql`${value} collate "C"` : sql`${value}`;
}

/** The adapter of a database that keeps long texts in parts, where SQL's own functions cannot see them. */
export interface TextsInParts {
  /** Whether some stretch of the column's text passes the test. */
  anyPart(
    column: RawBuilder<unknown>,
    test: (text: RawBuilder<unknown>) => RawBuilder<boolean>,
  ): RawBuilder<boolean>;
  bytesOf(column: RawBuilder<unknown>): RawBuilder<number | null>;
}

const adapterOf = (db: Database): Partial<TextsInParts> => db.getExecutor().adapter as object;

/**
 * Use it in place of LIKE, which differs between the databases, and whose pattern may have only 50 bytes on Cloudflare.
 * `anyCase` holds for ASCII alone, so a text that `hasNonAscii` must be read and compared with `foldCase`.
 */
export function contains(
  db: Database,
  text: string | RawBuilder<string>,
  wanted: string,
  { anyCase = false } = {},
): RawBuilder<boolean> {
  const adapter = adapterOf(db);
  const position = sql.raw(adapter instanceof PostgresAdapter ? "strpos" : "instr");
  const test = (part: RawBuilder<unknown>): RawBuilder<boolean> =>
    anyCase
      ? sql`${position}(lower(${part}), lower(${wanted})) > 0`
      : sql`${position}(${part}, ${wanted}) > 0`;
  const value = typeof text === "string" ? sql.ref(text) : text;
  return adapter.anyPart?.(value, test) ?? test(value);
}

export function hasNonAscii(db: Database, column: string): RawBuilder<boolean> {
  const test = (part: RawBuilder<unknown>): RawBuilder<boolean> =>
    sql`octet_length(${part}) > length(${part})`;
  return adapterOf(db).anyPart?.(sql.ref(column), test) ?? test(sql.ref(column));
}

/** A column for SQL's own functions to work on. The cast is what joins a text that is stored in parts. */
export const wholeText = (column: string): Expression<string> =>
  expressionBuilder().cast<string>(sql.ref(column), "text");

export const startsWith = (column: string, start: string): RawBuilder<boolean> =>
  sql`substr(${sql.ref(column)}, 1, length(${start})) = ${start}`;

export const bytesOf = (db: Database, column: string): RawBuilder<number> =>
  sql`coalesce(${adapterOf(db).bytesOf?.(sql.ref(column)) ?? sql`octet_length(${sql.ref(column)})`}, 0)`;

export async function countOf<Tables, Table extends keyof Tables, Row>(
  db: Database,
  query: SelectQueryBuilder<Tables, Table, Row>,
): Promise<number> {
  const counting = sql<{ total: number }>`select count(*) as total from ${query.clearOrderBy()} as matches`;
  return (await counting.execute(db)).rows[0]?.total ?? 0;
}

/** Which names are wanted: the first `limit` that have this start and sort after `after`. */
export type NameRange = { start: string; after: string; limit: number };
/** `total` counts every name with the start. */
export type Names = { total: number; names: string[] };

export async function pageOfNames<Tables, Table extends keyof Tables>(
  db: Database,
  named: SelectQueryBuilder<Tables, Table, { name: string }>,
  { start, after, limit }: NameRange,
): Promise<Names> {
  const name = byBytes(db, "name");
  const matching = db
    .selectFrom(named.as("named"))
    .select("name")
    // An index can serve the first condition, which the second implies.
    .where(name, ">=", start)
    .where(startsWith("name", start));
  const page = await matching.where(name, ">", after).orderBy(name).limit(limit).execute();
  return { total: await countOf(db, matching), names: page.map((found) => found.name) };
}
