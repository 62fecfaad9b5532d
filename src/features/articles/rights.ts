import { Scope } from "../../kernel/authority/tokens/scope.js";
import type { Token } from "../../kernel/authority/tokens/token.js";
import { tokenOf } from "../../kernel/authority/tokens/token-caller.js";
import type { Caller } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { parseStored } from "../../kernel/json.js";
import type { Exposure } from "./tables.js";

type Place = { slug: string; public: number };

/** Which articles a caller's rights hold in. The rows that it may call there are the dispatcher's to decide. */
export class Rights {
  private readonly token?: Token;

  constructor(readonly caller: Caller) {
    this.token = tokenOf(caller);
  }

  get isVisitor(): boolean {
    return this.caller.kind === "anonymous";
  }

  get coversAll(): boolean {
    return !this.isVisitor && !this.token?.isNarrowedToArticles;
  }

  /** The articles that it covers, unless it covers all. */
  get narrowedTo(): string[] {
    const named = this.token?.chain.flatMap(({ scope }) => [
      ...new Scope(parseStored<string[]>(scope)).articles,
    ]);
    return [...new Set(named)].filter((slug) => this.covers(slug));
  }

  covers(slug: string): boolean {
    return !this.isVisitor && (this.token?.coversArticle(slug) ?? true);
  }

  reads(article: Place): boolean {
    return article.public === 1 || this.covers(article.slug);
  }

  mayCriticise(article: Place): boolean {
    return this.isVisitor ? article.public === 1 : this.covers(article.slug);
  }

  /** Whether it may read a version or a comment, wherever its block is now. */
  sees(written: Exposure): boolean {
    return written.public === 1 || this.coversAny(written.audience);
  }

  coversAny(audience: string): boolean {
    return this.coversAll || audience.split(" ").some((slug) => this.covers(slug));
  }

  require(slug: string): void {
    if (!this.covers(slug)) throw outsideArticles(`the article ${slug}`);
  }
}

export const outsideArticles = (subject: string): GrammarError =>
  new GrammarError(
    "scope_mismatch",
    `Your token is narrowed to articles, and has no rights on ${subject}.`,
    "Keep to your own article, or ask the owner for a token with a further article: term.",
  );

export const exposureIn = (articles: Place[]): Exposure => ({
  public: Number(articles.some((article) => article.public === 1)),
  audience: articles.map(({ slug }) => slug).join(" "),
});
