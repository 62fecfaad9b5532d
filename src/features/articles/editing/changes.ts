// Each article's latest changes, kept so that they can be undone.

import { parseStored } from "../../../kernel/json.js";
import type { Database } from "../../../kernel/store/store.js";
import { now } from "../../../util/time.js";
import type { ChangeRecord } from "../tables.js";
import type { Draft } from "./draft.js";
import { type JointChange, jointChange } from "./joints.js";

const CHANGES_KEPT = 100;
/** About half a megabyte. A larger change is listed, and cannot be undone. */
const MOST_JOINTS = 5000;
const EXCERPT_CHARACTERS = 200;

export type Author = Pick<ChangeRecord, "actor" | "receipt">;
export type ListedChange = Omit<ChangeRecord, "joints"> & { undone: boolean };

export async function recordChange(
  db: Database,
  draft: Draft,
  author: Author,
  change: number,
): Promise<void> {
  if (!draft.purpose) return;
  const { action, subject, undoes = null } = draft.purpose;
  const excerpt = subject.slice(0, EXCERPT_CHARACTERS).toWellFormed();
  for (const [slug, { before, entries }] of draft.rewrites) {
    const made = before && jointChange(before.entries, entries);
    if (!made?.added.length) continue;
    const joints = JSON.stringify(made.added.length + made.removed.length > MOST_JOINTS ? null : made);
    await db
      .insertInto("article_changes")
      .values({ slug, change, action, excerpt, undoes, joints, ...author, at: now() })
      .execute();
    const ofArticle = db.selectFrom("article_changes").select("change").where("slug", "=", slug);
    await db
      .deleteFrom("article_changes")
      .where("slug", "=", slug)
      .where("change", "<=", ofArticle.orderBy("change", "desc").limit(1).offset(CHANGES_KEPT))
      .execute();
  }
}

/** Newest first. A change whose undoing has itself been undone is in force again. */
export async function changesOf(db: Database, slug: string): Promise<ListedChange[]> {
  const records = await db
    .selectFrom("article_changes")
    .select(["slug", "change", "action", "excerpt", "undoes", "actor", "receipt", "at"])
    .where("slug", "=", slug)
    .orderBy("change", "desc")
    .execute();
  const undone = new Set<number | null>();
  return records.map((record) => {
    if (!undone.has(record.change)) undone.add(record.undoes);
    return { ...record, undone: undone.has(record.change) };
  });
}

export async function findJoints(db: Database, slug: string, change: number): Promise<JointChange | null> {
  const record = await db
    .selectFrom("article_changes")
    .select("joints")
    .where("slug", "=", slug)
    .where("change", "=", change)
    .executeTakeFirst();
  return record ? parseStored<JointChange | null>(record.joints) : null;
}

/** The articles that these changes were made in. */
export const articlesChanged = (db: Database, changes: number[]) =>
  db
    .selectFrom("article_changes")
    .innerJoin("articles", "articles.slug", "article_changes.slug")
    .select(["change", "articles.slug", "title", "public"])
    .where("change", "in", changes)
    .orderBy("articles.slug")
    .execute();
