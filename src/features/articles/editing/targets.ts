import { requireUnchanged } from "../../../kernel/compare-and-swap.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Database } from "../../../kernel/store/store.js";
import { type Article, type Block, readable, type StoredEntry } from "../queries.js";
import { outsideArticles, type Rights } from "../rights.js";
import { heldByNone, notHeld } from "./departures.js";
import type { EditMode } from "./dependencies.js";
import type { Draft } from "./draft.js";

export type Pinned = { block_id: string; expected_hash: string };
export type Placed = Pinned & { slug: string };
type Located = { article: Article; block: Block; position: number };

export function requireCurrent(
  { block_id, content, content_hash, current_version }: Block,
  hash: string,
): void {
  requireUnchanged(`The block ${block_id}`, hash, { current_hash: content_hash, current_version, content });
}

/** Finds what an action works on, and refuses what has changed or is not the caller's to change. */
export class Targets {
  constructor(
    private readonly draft: Draft,
    private readonly rights: Rights,
    private readonly mode: EditMode,
  ) {}

  async locate({ slug, block_id, expected_hash }: Placed): Promise<Located> {
    const article = await this.target(slug);
    const position = article.entries.findIndex(({ id }) => id === block_id);
    if (position < 0) throw await notHeld(this.draft.services.db, block_id, slug, this.rights);
    const block = await this.draft.block(block_id, this.rights);
    requireCurrent(block, expected_hash);
    return { article, block, position };
  }

  /** A block with all its holders, for a change to its text. With a slug, that article must still be one of them. */
  async everywhere({
    slug,
    ...pinned
  }: Pinned & { slug?: string }): Promise<{ block: Block; holders: Article[] }> {
    const { draft, rights } = this;
    const block = slug
      ? (await this.locate({ ...pinned, slug })).block
      : await draft.block(pinned.block_id, rights);
    if (block.holders.length === 0) throw await heldByNone(draft.services.db, block.block_id, rights);
    const holders = await this.holders(block);
    requireCurrent(block, pinned.expected_hash);
    return { block, holders };
  }

  /** One that BLOCK_HISTORY would show the caller, and whether a public article ever showed the same text. */
  async version(
    { block_id, current_version }: Block,
    version: number,
  ): Promise<{ content: string; wasPublic: boolean }> {
    const versions = this.draft.services.db.selectFrom("block_versions").where("block_id", "=", block_id);
    const found = await versions.selectAll().where("version", "=", version).executeTakeFirst();
    if (!found || !(version === current_version || this.rights.sees(found))) {
      const message = `The block has no version ${version} that you can read.`;
      throw new GrammarError("not_found", message, "Choose one from its history.", { argument: "version" });
    }
    const shown = versions
      .select("version")
      .where("content_hash", "=", found.content_hash)
      .where("public", "=", 1);
    return { content: found.content, wasPublic: (await shown.executeTakeFirst()) !== undefined };
  }

  async target(slug: string): Promise<Article> {
    if (!this.rights.isVisitor) this.rights.require(slug);
    return readable(await this.draft.article(slug), slug, this.rights);
  }

  async holders({ holders }: Block): Promise<Article[]> {
    const { rights } = this;
    if (this.mode !== "dry_run" && !holders.every(({ slug }) => rights.covers(slug))) {
      const { code, message } = outsideArticles("every article that holds this block");
      throw new GrammarError(
        code,
        message,
        "Change your own copy, made by BLOCK_COPY, or use BLOCK_SUGGEST.",
      );
    }
    const articles: Article[] = [];
    for (const holder of holders.filter((each) => rights.reads(each))) {
      const article = await this.draft.article(holder.slug);
      if (article) articles.push(article);
    }
    return articles;
  }
}

/** A position given by the id of the block before it, or by `""` for the top. */
type Neighbour = { after?: string; after_hash?: string };
export type Place = Neighbour & { position?: number; to_position?: number };

/** The index at which a block goes among the article's others. `moving` is that block, if the article holds it. */
export async function indexOfPlace(
  db: Database,
  article: Article,
  place: Place,
  rights: Rights,
  moving?: string,
): Promise<number> {
  const others = article.entries.filter(({ id }) => id !== moving);
  const name = moving ? "to_position" : "position";
  const { after, after_hash, [name]: position } = place;
  if ((after === undefined) === (position === undefined)) {
    throw new GrammarError(
      "bad_arguments",
      `The place needs either after or ${name}, and not both.`,
      'Give after: the id of the block that it should follow, or "" for the top.',
      { argument: name },
    );
  }
  if (position !== undefined && position > others.length) {
    const fix = `Give a position from 0 to ${others.length}.`;
    throw new GrammarError("invalid", `${name} ${position} is past the end.`, fix);
  }
  if (!after) return position ?? 0;
  if (after === moving)
    throw new GrammarError("invalid", "A block cannot follow itself.", "Give another block's id as after.");
  const neighbour = others.find(({ id }) => id === after);
  if (!neighbour) throw asNeighbour(await notHeld(db, after, article.slug, rights));
  if (after_hash) await requireUncut(db, neighbour, after_hash);
  return others.indexOf(neighbour) + 1;
}

/** Converts an index to a neighbour, which stays valid when other blocks are added or removed. */
export function neighbourAt({ entries }: Article, index: number, moving?: string): Neighbour {
  const before = entries.filter(({ id }) => id !== moving)[index - 1];
  return before ? { after: before.id, after_hash: before.content_hash } : { after: "" };
}

const CHOOSE_AGAIN = "Read the article again, and choose the place anew.";

/**
 * Rewords the error for a missing neighbour. It omits the successor's hash, which a caller could mistake for
 * its own block's.
 */
const asNeighbour = ({ code, message, details }: GrammarError): GrammarError =>
  new GrammarError(code, `The place is gone. ${message}`, CHOOSE_AGAIN, {
    argument: "after",
    fate: details.fate,
  });

/**
 * The first piece of a split keeps the id, so a place after that id would now fall inside the text that the
 * caller read.
 */
async function requireUncut(db: Database, { id }: StoredEntry, hash: string): Promise<void> {
  const versions = await db
    .selectFrom("block_versions")
    .select(["content_hash", "action"])
    .where("block_id", "=", id)
    .orderBy("version")
    .execute();
  const since = versions.slice(versions.findLastIndex(({ content_hash }) => content_hash === hash) + 1);
  if (since.some(({ action }) => action === "split" || action === "isolate")) {
    const message = `The place is gone. The block ${id} has been cut into pieces.`;
    throw new GrammarError("STALE", message, CHOOSE_AGAIN, { argument: "after" });
  }
}
