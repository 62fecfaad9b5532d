import { sql } from "kysely";
import { revokeToken } from "../../../kernel/authority/tokens.js";
import { Change, Overtaken } from "../../../kernel/capability.js";
import type { CallContext } from "../../../kernel/context.js";
import type { Json } from "../../../kernel/json.js";
import type { Database, Transaction } from "../../../kernel/store/store.js";
import { now } from "../../../util/time.js";
import { type Article, type Entry, findRecord, holdersOf, inChunks } from "../queries.js";
import { audienceWithout, visibilityIn, writtenIn } from "../rights.js";
import { type Author, recordChange } from "./changes.js";
import type { Draft, Rewrite } from "./draft.js";

export const authorOf = ({ caller, receipt }: CallContext): Author => ({ actor: caller.actor, receipt });

export const changeOf = <Result extends Json>(
  draft: Draft,
  context: CallContext,
  result: Result,
): Change<Result> =>
  new Change((transaction) => commitDraft(transaction, draft, authorOf(context)).then(() => result));

/** Increments the revision counter. Its row stays locked until the commit, so writers of blocks run one at a time. */
export async function nextRevision(db: Database): Promise<number> {
  const counter = db.updateTable("counters").set((column) => ({ value: column("value", "+", 1) }));
  return (await counter.where("name", "=", "blocks").returning("value").executeTakeFirstOrThrow()).value;
}

/** Writes a draft, or throws `Overtaken` if anything that it read has changed since. */
export async function commitDraft(transaction: Transaction, draft: Draft, author: Author): Promise<void> {
  const { db } = transaction;
  const revision = await nextRevision(db);
  await requireNoConflict(db, draft);
  for (const rewrite of draft.rewrites.values()) await writeArticle(transaction, rewrite, revision);
  await writeVersions(transaction, draft, author, revision);
  for (const rewrite of draft.rewrites.values()) await publish(db, rewrite);
  for (const rewrite of draft.rewrites.values()) await writeDepartures(transaction, draft, rewrite, revision);
  await recordChange(db, draft, author, revision);
  for (const merge of draft.merges) await writeOrigins(transaction, merge, revision);
  for (const article of draft.deletions) await deleteArticle(transaction, article, revision);
  for (const { from, to, paths } of draft.images) await copyImages(db, from, to, paths);
  transaction.afterCommit(draft.markCommitted);
}

async function requireNoConflict(db: Database, draft: Draft): Promise<void> {
  for (const [slug, read] of draft.articlesRead)
    if ((await findRecord(db, slug))?.revision !== read?.revision) throw new Overtaken();
  const moved = await db
    .selectFrom("blocks")
    .select("block_id")
    .where("revision", ">", draft.since)
    .execute();
  if (moved.some(({ block_id }) => draft.blocksRead.has(block_id))) throw new Overtaken();
}

function idsOnlyIn(entries: Entry[], others: Entry[]): string[] {
  const known = new Set(others.map(({ id }) => id));
  return entries.map(({ id }) => id).filter((id) => !known.has(id));
}

async function touch(db: Database, ids: string[], revision: number): Promise<void> {
  await inChunks(ids, (some) =>
    db.updateTable("blocks").set({ revision }).where("block_id", "in", some).execute(),
  );
}

async function writeArticle(transaction: Transaction, rewrite: Rewrite, revision: number): Promise<void> {
  const { db } = transaction;
  const { entries } = rewrite;
  const record = { ...rewrite.record, revision };
  const { slug } = record;
  const old = rewrite.before?.entries ?? [];
  await db
    .insertInto("articles")
    .values(record)
    .onConflict((conflict) => conflict.column("slug").doUpdateSet(record))
    .execute();

  const isSame = (index: number): boolean =>
    old[index]?.id === entries[index]?.id && old[index]?.separator_after === entries[index]?.separator_after;
  let [start, end] = [0, Math.max(old.length, entries.length)];
  while (start < end && isSame(start)) start++;
  while (start < end && isSame(end - 1)) end--;
  await db
    .deleteFrom("article_blocks")
    .where("slug", "=", slug)
    .where("position", ">=", start)
    .where("position", "<", end)
    .execute();
  await transaction.insert(
    "article_blocks",
    entries.slice(start, end).map(({ id, separator_after }, index) => ({
      slug,
      position: start + index,
      block_id: id,
      separator_after,
    })),
  );
  await touch(db, [...idsOnlyIn(old, entries), ...idsOnlyIn(entries, old)], revision);
}

async function writeVersions(
  transaction: Transaction,
  { versions }: Draft,
  author: Author,
  revision: number,
): Promise<void> {
  const { db } = transaction;
  const ids = [...versions.keys()];
  const revised = ids.filter((id) => versions.get(id)?.version !== 1);
  await inChunks(revised, (some) => db.deleteFrom("blocks").where("block_id", "in", some).execute());
  await transaction.insert(
    "blocks",
    [...versions].map(([block_id, { version, content, content_hash }]) => ({
      block_id,
      current_version: version,
      content,
      content_hash,
      revision,
    })),
  );
  const holders = await holdersOf(db, ids);
  const at = now();
  await transaction.insert(
    "block_versions",
    [...versions].map(([block_id, version]) => ({
      block_id,
      ...version,
      ...visibilityIn(holders.get(block_id) ?? []),
      ...author,
      at,
    })),
  );
}

async function writeDepartures(
  transaction: Transaction,
  draft: Draft,
  { before, record: { slug, public: isPublic }, entries }: Rewrite,
  revision: number,
): Promise<void> {
  if (!before) return;
  const { db } = transaction;
  await inChunks(idsOnlyIn(entries, before.entries), (some) =>
    db.deleteFrom("block_departures").where("slug", "=", slug).where("block_id", "in", some).execute(),
  );
  if (before.public && !isPublic)
    await db.updateTable("block_departures").set({ public: 0 }).where("slug", "=", slug).execute();
  const precededBy = new Map(
    before.entries.map(({ id }, index) => [id, before.entries[index - 1]?.id ?? ""]),
  );
  await transaction.insert(
    "block_departures",
    idsOnlyIn(before.entries, entries).map((block_id) => ({
      block_id,
      slug,
      ...draft.howLeft(slug, block_id),
      public: before.public && isPublic,
      revision,
      preceded_by: precededBy.get(block_id) ?? null,
    })),
  );
}

async function writeOrigins(
  transaction: Transaction,
  { block_id, origins }: Draft["merges"][number],
  revision: number,
): Promise<void> {
  const stored = transaction.db.selectFrom("block_origins").select(["origin_id", "revision"]);
  const earlier = await stored.where("block_id", "in", origins).orderBy("revision").execute();
  const all = [...earlier, ...origins.map((origin_id) => ({ origin_id, revision }))];
  const distinct = new Map(all.map((origin) => [origin.origin_id, { block_id, ...origin }]));
  await transaction.insert("block_origins", [...distinct.values()]);
}

/** Marks the current versions of a public article's blocks as public. Their earlier versions stay private. */
async function publish(db: Database, { before, record, entries }: Rewrite): Promise<void> {
  if (before && before.public !== record.public) await updateFeedbackAudience(db, record.slug);
  if (!record.public) return;
  await inChunks(idsOnlyIn(entries, before?.public ? before.entries : []), (some) =>
    db
      .updateTable("block_versions")
      .set({ public: 1 })
      .where("block_id", "in", some)
      .where("public", "=", 0)
      .where("version", "=", ({ selectFrom }) =>
        selectFrom("blocks")
          .select("current_version")
          .whereRef("blocks.block_id", "=", "block_versions.block_id"),
      )
      .execute(),
  );
}

const BY_SLUG = [
  "articles",
  "article_blocks",
  "article_imports",
  "article_images",
  "article_renderings",
  "article_changes",
  "block_departures",
] as const;

async function deleteArticle(
  transaction: Transaction,
  { slug, entries }: Article,
  revision: number,
): Promise<void> {
  const { db } = transaction;
  for (const table of BY_SLUG) await db.deleteFrom(table).where("slug", "=", slug).execute();
  await forgetArticle(transaction, slug);
  await touch(db, idsOnlyIn(entries, []), revision);
}

async function copyImages(db: Database, from: string, to: string, paths: string[]): Promise<void> {
  for (const path of paths) {
    const stored = db
      .selectFrom("article_images")
      .selectAll()
      .where("slug", "=", from)
      .where("path", "=", path);
    const image = await stored.executeTakeFirst();
    if (!image) continue;
    await db
      .insertInto("article_images")
      .values({ ...image, slug: to })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

/** Feedback that was written in public stays public only while one of its articles does. */
async function updateFeedbackAudience(db: Database, slug: string): Promise<void> {
  const isShown = sql<number>`case when exists (select 1 from articles where articles.public = 1
    and ${writtenIn(sql.ref("articles.slug"))}) then 1 else 0 end`;
  await db
    .updateTable("block_feedback")
    .set({ public: isShown })
    .where("made_in_public", "=", 1)
    .where(writtenIn(slug))
    .execute();
}

/**
 * Removes a deleted article's slug from audiences and revokes its invitations, so a new article with that
 * slug inherits nothing.
 */
async function forgetArticle(transaction: Transaction, slug: string): Promise<void> {
  const { db } = transaction;
  await updateFeedbackAudience(db, slug);
  const audience = audienceWithout(slug);
  await db.updateTable("block_feedback").set({ fingerprint: null }).where("audience", "=", slug).execute();
  await db.updateTable("block_feedback").set({ audience }).where(writtenIn(slug)).execute();
  await db.updateTable("block_versions").set({ audience }).where(writtenIn(slug)).execute();
  const invitations = await db.selectFrom("tokens").select("id").where("invitation", "=", slug).execute();
  for (const { id } of invitations) await revokeToken(transaction, id);
}
