import { sql } from "kysely";
import { now } from "../../util/time.js";
import { sha256 } from "../hash.js";
import { prepared } from "./queries.js";
import type { ObjectRecord, ObjectVersionRecord } from "./schema.js";
import type { Database, Transaction } from "./store.js";

/** Reading a version applies no more deltas than this. */
const LONGEST_RUN = 32;
/** A delta may be half as long as its object, and a whole run of such would not fit in a Worker's memory. */
const DELTAS_READ_TOGETHER = 8;

export type Author = Pick<ObjectVersionRecord, "actor" | "receipt">;

/** A version that was found, and not written by a call. */
export const OUTSIDE: Author = { actor: null, receipt: null };

/** Makes other writers of the path wait, in every process, whether or not the object exists yet. */
export function lockLatest({ db }: Transaction, path: string): Promise<ObjectRecord> {
  return db
    .insertInto("objects")
    .values({ path, version: 0, whole_version: 0, hash: null, content: null })
    .onConflict((conflict) => conflict.column("path").doUpdateSet({ path }))
    .returningAll()
    .executeTakeFirstOrThrow();
}

export async function latestContent(db: Database, path: string): Promise<string | undefined> {
  const latest = await db.selectFrom("objects").select("content").where("path", "=", path).executeTakeFirst();
  return latest?.content ?? undefined;
}

export async function latestHash(db: Database, path: string): Promise<string | null> {
  const latest = await db.selectFrom("objects").select("hash").where("path", "=", path).executeTakeFirst();
  return latest?.hash ?? null;
}

export async function hasHistory(db: Database, path: string): Promise<boolean> {
  const kept = db.selectFrom("objects").select("path").where("path", "=", path).where("version", ">", 0);
  return (await kept.executeTakeFirst()) !== undefined;
}

export const hashOfContent = (content: string | undefined): string | null =>
  content === undefined ? null : sha256(content);

const startHistory = prepared((db) =>
  db
    .insertInto("objects")
    .values({ path: "", version: 1, whole_version: 1, hash: "" })
    .onConflict((conflict) => conflict.column("path").doNothing())
    .returning("path"),
);

/**
 * Keeps version 1, or gives false if the path has a history. An import makes thousands of these, so it takes two
 * statements and stores no second copy of the content.
 */
export async function keepFirstVersion(
  { db, insert }: Transaction,
  { path, content, hash }: Record<"path" | "content" | "hash", string>,
  author: Author,
): Promise<boolean> {
  if ((await startHistory(db, path, 1, 1, hash)).length === 0) return false;
  const facts = { path, version: 1, whole_version: 1, hash, bytes: Buffer.byteLength(content) };
  await insert("object_versions", [{ ...facts, ...author, at: now(), ...deltaBetween("", content) }]);
  return true;
}

/** Adds a version after the locked `latest`, unless that has this content already. */
export async function keepVersion(
  { db, insert }: Transaction,
  latest: ObjectRecord,
  content: string | undefined,
  author: Author,
): Promise<ObjectRecord> {
  const hash = hashOfContent(content);
  if (hash === latest.hash) return latest;
  const { path } = latest;
  const version = latest.version + 1;
  const text = content ?? "";
  const continues = latest.hash !== null && version - latest.whole_version < LONGEST_RUN;
  const base = continues ? (latest.content ?? (await contentOfVersion(db, path, latest.version))) : "";
  const delta = deltaBetween(base ?? "", text);
  const isWhole = delta.middle.length * 2 >= text.length;
  const facts = {
    version,
    whole_version: isWhole ? version : latest.whole_version,
    hash,
  };
  const stored = isWhole ? deltaBetween("", text) : delta;
  await insert("object_versions", [
    { path, ...facts, bytes: Buffer.byteLength(text), ...author, at: now(), ...stored },
  ]);
  const columns = { ...facts, content: content ?? null };
  await db.updateTable("objects").set(columns).where("path", "=", path).execute();
  return { path, ...columns };
}

/** Adds a deletion to each path whose latest version has the hash given, in three statements. Gives the other paths. */
export async function keepDeletions(
  { db, insert }: Transaction,
  hashes: Map<string, string>,
  author: Author,
): Promise<string[]> {
  const latest = await db
    .selectFrom("objects")
    .select(["path", "hash"])
    .where("path", "in", [...hashes.keys()])
    .execute();
  const paths = new Set(latest.flatMap(({ path, hash }) => (hash === hashes.get(path) ? path : [])));
  if (paths.size > 0) {
    const next = sql<number>`version + 1`;
    const deleted = await db
      .updateTable("objects")
      .set({ version: next, whole_version: next, hash: null, content: null })
      .where("path", "in", [...paths])
      .returning(["path", "version", "whole_version", "hash"])
      .execute();
    const rest = { bytes: 0, ...author, at: now(), ...deltaBetween("", "") };
    await insert(
      "object_versions",
      deleted.map((facts) => ({ ...facts, ...rest })),
    );
  }
  return [...hashes.keys()].filter((path) => !paths.has(path));
}

/** A kept version's content, by its number or its hash. A deletion has none. */
export async function contentOfVersion(
  db: Database,
  path: string,
  which: number | string,
): Promise<string | undefined> {
  const versions = db.selectFrom("object_versions").where("path", "=", path);
  const found = await versions
    .select(["version", "whole_version", "hash"])
    .where(typeof which === "number" ? "version" : "hash", "=", which)
    .limit(1)
    .executeTakeFirst();
  if (!found?.hash) return undefined;
  let content = "";
  for (let from = found.whole_version; from <= found.version; from += DELTAS_READ_TOGETHER) {
    const deltas = await versions
      .select(["kept_start", "kept_end", "middle"])
      .where("version", ">=", from)
      .where("version", "<=", found.version)
      .orderBy("version")
      .limit(DELTAS_READ_TOGETHER)
      .execute();
    content = deltas.reduce(applyDelta, content);
  }
  return content;
}

/** Newest first. Versions are numbered from 1 with no gaps, so the latest is also the total. */
export async function pageOfHistory(
  db: Database,
  path: string,
  limit: number,
  before = Number.MAX_SAFE_INTEGER,
) {
  const latest = await db.selectFrom("objects").select("version").where("path", "=", path).executeTakeFirst();
  const total = latest?.version ?? 0;
  const page = await db
    .selectFrom("object_versions")
    .select(["version", "hash", "bytes", "actor", "receipt", "at"])
    .where("path", "=", path)
    .where("version", "<", Math.min(before, total + 1))
    .orderBy("version", "desc")
    .limit(limit)
    .execute();
  const oldest = page.at(-1)?.version ?? 1;
  return {
    total,
    versions: page.map((kept) => ({ ...kept, deleted: kept.hash === null, outside: kept.actor === null })),
    next: oldest > 1 ? String(oldest) : null,
  };
}

/** A text as the one before it, with all but its first and last characters replaced. */
type Delta = Pick<ObjectVersionRecord, "kept_start" | "kept_end" | "middle">;

const isLowSurrogate = (text: string, index: number): boolean => (text.charCodeAt(index) & 0xfc00) === 0xdc00;

function deltaBetween(before: string, after: string): Delta {
  const shorter = Math.min(before.length, after.length);
  let start = 0;
  while (start < shorter && before.charCodeAt(start) === after.charCodeAt(start)) start++;
  let end = 0;
  while (
    end < shorter - start &&
    before.charCodeAt(before.length - 1 - end) === after.charCodeAt(after.length - 1 - end)
  )
    end++;
  // A database would alter half of a surrogate pair.
  if (isLowSurrogate(after, start)) start--;
  if (isLowSurrogate(after, after.length - end)) end--;
  return { kept_start: start, kept_end: end, middle: after.slice(start, after.length - end) };
}

function applyDelta(before: string, { kept_start, kept_end, middle }: Delta): string {
  return before.slice(0, kept_start) + middle + before.slice(before.length - kept_end);
}
