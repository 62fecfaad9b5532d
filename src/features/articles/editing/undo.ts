import { GrammarError } from "../../../kernel/errors.js";
import type { Database } from "../../../kernel/store/store.js";
import { type Article, type Entry, groupBy, holdersOf, inChunks, textOf } from "../queries.js";
import { outsideArticles, type Rights } from "../rights.js";
import type { BlockVersionRecord } from "../tables.js";
import type { Undone } from "../views.js";
import { articlesChanged, changesOf, findJoints, type ListedChange } from "./changes.js";
import { refusePublication } from "./dependencies.js";
import type { Draft } from "./draft.js";
import { type MarkedEntry, reverted, shortHash } from "./joints.js";
import { Targets } from "./targets.js";

type Version = Pick<BlockVersionRecord, "block_id" | "version" | "content_hash" | "public">;

const changedSince = (slug: string): GrammarError =>
  new GrammarError(
    "STALE",
    `That can no longer be undone: the same passage of ${slug}, or one beside it, has changed since.`,
    "Undo the later changes first, or restore a version from the block's history.",
  );

/** Takes back one change, in every article that it was made in. */
export async function undo(
  draft: Draft,
  rights: Rights,
  { slug, change, publish }: { slug: string; change: number; publish?: boolean },
): Promise<Undone> {
  const { db } = draft.services;
  const targets = new Targets(draft, rights, "direct");
  await targets.target(slug);
  const { excerpt, undoes, actor } = await requireInForce(db, slug, change);
  const slugs = (await articlesChanged(db, [change])).map((article) => article.slug);
  if (!slugs.every((each) => rights.covers(each))) throw outsideArticles("every article that this changed");

  const neverPublic = new Set<string>();
  for (const each of slugs) {
    const article = await targets.target(each);
    const joints = await findJoints(db, each, change);
    if (!joints) {
      const message = "That changed too many blocks to be undone at once.";
      throw new GrammarError("invalid", message, "Restore the blocks one by one, or put the old text again.");
    }
    const marked = reverted(article.entries, joints);
    if (!marked) throw changedSince(each);
    if (actor !== rights.caller.actor) await requireReusable(db, article, marked, rights);
    const { entries, unpublished } = await withTexts(draft, article, marked);
    if (article.public) for (const content of unpublished) neverPublic.add(content);
    draft.rewrite(article, entries);
  }

  // An article that took up a block since would change too, without having been part of the change.
  const holders = [...(await holdersOf(db, [...draft.versions.keys()])).values()].flat();
  if (holders.some((holder) => !slugs.includes(holder.slug))) {
    throw new GrammarError(
      "STALE",
      "That can no longer be undone: another article has taken up the block since.",
      "Restore a version from the block's history, which changes it in all of them.",
    );
  }
  if (neverPublic.size > 0 && !publish)
    throw refusePublication({ content: [...neverPublic].join("\n\n"), definitions: "", images: [] });
  draft.purpose = { action: undoes === null ? "undo" : "redo", subject: excerpt, undoes: change };
  return { undone: change, articles: draft.changedArticles };
}

async function requireInForce(db: Database, slug: string, change: number): Promise<ListedChange> {
  const found = (await changesOf(db, slug)).find((each) => each.change === change);
  if (!found) {
    const message = `That is not among the latest changes of ${slug}.`;
    throw new GrammarError("not_found", message, "Restore a version from the block's history instead.");
  }
  if (found.undone)
    throw new GrammarError("STALE", "That has been undone already.", "Read the article again.");
  return found;
}

/** A block that someone else took out may now be only a private article's, whose later edits would come with it. */
async function requireReusable(
  db: Database,
  article: Article,
  marked: MarkedEntry[],
  rights: Rights,
): Promise<void> {
  const held = new Set(article.entries.map(({ id }) => id));
  const returning = marked.map(({ id }) => id).filter((id) => !held.has(id));
  for (const holders of (await holdersOf(db, returning)).values())
    if (!holders.some((holder) => rights.reads(holder)))
      throw outsideArticles("a block that this would bring back");
}

/** Finds the texts that come back, and gives a new version to each block that stays with its earlier text. */
async function withTexts(
  draft: Draft,
  article: Article,
  marked: MarkedEntry[],
): Promise<{ entries: Entry[]; unpublished: string[] }> {
  const { db } = draft.services;
  const held = new Map(article.entries.map((entry) => [entry.id, entry]));
  const differing = marked.filter(({ id, hash }) => !held.get(id)?.content_hash.startsWith(hash));
  const versions = await versionsOf(
    db,
    differing.map(({ id }) => id),
  );
  const texts = new Map<string, string>();
  const unpublished: string[] = [];
  for (const { id, hash } of differing) {
    draft.blocksRead.add(id);
    const all = versions.get(id) ?? [];
    const alike = all.filter(({ content_hash }) => shortHash(content_hash) === hash);
    const [current, wanted] = [all.at(-1), alike.at(-1)];
    // A block that left has since been edited in another article.
    if (!current || !wanted || (!held.has(id) && wanted !== current)) throw changedSince(article.slug);
    const content = await contentOf(db, wanted);
    texts.set(id, content);
    if (wanted !== current) draft.revise(id, current.version, content, "undo");
    if (!alike.some((version) => version.public)) unpublished.push(content);
  }
  const entries = marked.map(({ id, separator_after }) => ({
    id,
    content: texts.get(id) ?? held.get(id)?.content ?? "",
    separator_after,
  }));
  // Undoing a cut, a merge or a copy deletes no words.
  if (textOf(entries) === textOf(article.entries))
    for (const id of held.keys())
      draft.leave(article.slug, id, { fate: "merged", successor: differing[0]?.id ?? null });
  return { entries, unpublished };
}

/** Oldest first, and without their texts. */
async function versionsOf(db: Database, ids: string[]): Promise<Map<string, Version[]>> {
  const versions = db.selectFrom("block_versions").select(["block_id", "version", "content_hash", "public"]);
  const found = await inChunks(ids, (some) =>
    versions.where("block_id", "in", some).orderBy("version").execute(),
  );
  return groupBy(found, ({ block_id }) => block_id);
}

async function contentOf(db: Database, { block_id, version }: Version): Promise<string> {
  const stored = db.selectFrom("block_versions").select("content").where("block_id", "=", block_id);
  return (await stored.where("version", "=", version).executeTakeFirstOrThrow()).content;
}
