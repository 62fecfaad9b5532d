import { requireUnchanged } from "../../kernel/compare-and-swap.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Occasion } from "./belongings.js";
import { notHeld } from "./departures.js";
import type { Draft } from "./draft.js";
import { type Article, type Block, readable } from "./queries.js";
import { outsideArticles, type Rights } from "./rights.js";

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
export class Subjects {
  constructor(
    private readonly draft: Draft,
    private readonly rights: Rights,
    private readonly occasion: Occasion,
  ) {}

  async locate({ slug, block_id, expected_hash }: Placed): Promise<Located> {
    const article = await this.target(slug);
    const position = article.entries.findIndex(({ id }) => id === block_id);
    if (position < 0) throw await notHeld(this.draft.parts.db, block_id, slug, this.rights);
    const block = await this.draft.block(block_id, this.rights);
    requireCurrent(block, expected_hash);
    return { article, block, position };
  }

  async target(slug: string): Promise<Article> {
    if (!this.rights.isVisitor) this.rights.require(slug);
    return readable(await this.draft.article(slug), slug, this.rights);
  }

  async holders({ holders }: Block): Promise<Article[]> {
    const { rights } = this;
    if (this.occasion !== "trial" && !holders.every(({ slug }) => rights.covers(slug))) {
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
