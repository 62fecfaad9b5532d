import { sha256 } from "../core/hash.js";
import type { JsonObject } from "../core/json.js";
import { now } from "../core/time.js";
import type { ObjectRecord, ObjectVersionRecord } from "../store/schema.js";
import type { Database, Transaction } from "../store/store.js";
import { applyDelta, deltaBetween } from "./delta.js";

/** Reading a version applies no more deltas than this. */
const LONGEST_RUN = 32;

type Author = Pick<ObjectVersionRecord, "actor" | "receipt">;

/** A version that was found, not written through the OBJECT_ rows. */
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

/** Adds a version after the locked `latest`, unless that has this content already. */
export async function keepVersion(
  { db, insert }: Transaction,
  latest: ObjectRecord,
  content: string | undefined,
  author: Author,
): Promise<ObjectRecord> {
  if ((content ?? null) === latest.content) return latest;
  const { path } = latest;
  const version = latest.version + 1;
  const text = content ?? "";
  const delta = deltaBetween(
    version - latest.whole_version < LONGEST_RUN ? (latest.content ?? "") : "",
    text,
  );
  const isWhole = delta.middle.length * 2 >= text.length;
  const facts = {
    version,
    whole_version: isWhole ? version : latest.whole_version,
    hash: content === undefined ? null : sha256(content),
  };
  const stored = isWhole ? deltaBetween("", text) : delta;
  await insert("object_versions", [
    { path, ...facts, bytes: Buffer.byteLength(text), ...author, at: now(), ...stored },
  ]);
  const columns = { ...facts, content: content ?? null };
  await db.updateTable("objects").set(columns).where("path", "=", path).execute();
  return { path, ...columns };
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
  const deltas = await versions
    .select(["kept_start", "kept_end", "middle"])
    .where("version", ">=", found.whole_version)
    .where("version", "<=", found.version)
    .orderBy("version")
    .execute();
  return deltas.reduce(applyDelta, "");
}

/** Newest first. Versions are numbered from 1 with no gaps, so the latest is also the total. */
export async function pageOfHistory(
  db: Database,
  path: string,
  limit: number,
  before = Number.MAX_SAFE_INTEGER,
): Promise<JsonObject> {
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
