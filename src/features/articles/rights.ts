import { type Expression, type RawBuilder, sql } from "kysely";
import { Scope } from "../../kernel/authority/scope.js";
import type { Token } from "../../kernel/authority/token.js";
import { tokenOf } from "../../kernel/authority/token-caller.js";
import type { Caller } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { parseStored } from "../../kernel/json.js";
import { wholeText } from "../../kernel/store/queries.js";
import type { Visibility } from "./tables.js";

type Place = { slug: string; public: number };

/**
 * @reference format Article rights
 * | Caller | Reads | Writes |
 * |---|---|---|
 * | No credential | Public articles | Comments, votes and proposals on them |
 * | A token | Every article, through the rows in its scope | The same |
 * | A token with `article:` terms | Those articles, and public ones | Those articles. Editing or splitting a shared block needs every article that holds it |
 *
 * With no credential, a version shows only if a public article once showed it, feedback only if it was made in public
 * in an article that is still public, and an image only while a public article's text shows it. Private articles are
 * left out of references and counts. A new article that takes a deleted one's slug gets none of its versions or
 * feedback. `pfx:BLOCK_` reaches neither the `ARTICLE_` nor the `REVIEW_` rows.
 *
 * A comment or vote can be read by whoever can read the article in which it was made, its `article_slug`. If it names
 * none, it is public only if every article that holds the block, and that its author may criticise, is public.
 * Otherwise it belongs to the private article or, if there are several, to the owner and tokens with no `article:`
 * term.
 */

/** Which articles a caller may read and change. The dispatcher has already decided which rows it may call. */
export class Rights {
  private readonly token?: Token;

  constructor(readonly caller: Caller) {
    this.token = tokenOf(caller);
  }

  get isVisitor(): boolean {
    return this.caller.kind === "anonymous";
  }

  /** The id of the invitation that it holds. That shows an article as it is now, and nothing of its private past. */
  get invitation(): string | undefined {
    return this.token?.record.invitation ? this.token.record.id : undefined;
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

  /** Whether it may read what is stored with an article and is not in its text. */
  inspects(slug: string): boolean {
    return this.covers(slug) && !this.invitation;
  }

  mayCriticise(article: Place): boolean {
    return this.isVisitor ? article.public === 1 : this.covers(article.slug);
  }

  /** Whether it may read a version or a comment, wherever its block is now. */
  sees(written: Visibility & { author?: string | null }): boolean {
    if (written.public === 1) return true;
    return this.invitation ? written.author === this.invitation : this.coversAny(written.audience);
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

export const visibilityIn = (articles: Place[]): Visibility => ({
  public: Number(articles.some((article) => article.public === 1)),
  audience: articles.map(({ slug }) => slug).join(" "),
});

// The same rules as SQL conditions, for queries that page through many records.

type Condition = RawBuilder<boolean>;

/** The slugs are rows, since an OR of hundreds is too deep and too long for Cloudflare. */
function forCovered(rights: Rights, condition: (slug: Expression<string>) => Condition): Condition {
  if (rights.coversAll) return sql`1 = 1`;
  if (rights.narrowedTo.length === 0) return sql`1 = 0`;
  const slugs = sql.join(rights.narrowedTo.map((slug) => sql`(${slug})`));
  return sql`exists (select 1 from (values ${slugs}) as covered where ${condition(sql.ref("covered.column1"))})`;
}

export const audienceWithout = (slug: string | Expression<string>): RawBuilder<string> =>
  sql`trim(replace(' ' || ${wholeText("audience")} || ' ', ' ' || ${slug} || ' ', ' '))`;

/** Whether the audience has the slug. */
export const writtenIn = (slug: string | Expression<string>): Condition =>
  sql`${audienceWithout(slug)} <> trim(${wholeText("audience")})`;

/** As `Rights.reads`, on `articles`. */
export const readBy = (rights: Rights): Condition =>
  sql`(articles.public = 1 or ${forCovered(rights, (slug) => sql`articles.slug = ${slug}`)})`;

/** As `Rights.coversAny`, on versions or feedback. */
export const coveredBy = (rights: Rights): Condition => forCovered(rights, writtenIn);

/** As `Rights.sees`, on versions. */
export const seenBy = (rights: Rights): Condition =>
  rights.invitation ? sql`public = 1` : sql`(public = 1 or ${coveredBy(rights)})`;

/** The feedback that is shown and counted for a reader. */
export const shownTo = (rights: Rights): Condition =>
  sql`hidden = 0 and state <> 'replaced' and ${
    rights.invitation ? sql`(public = 1 or author = ${rights.invitation})` : seenBy(rights)
  }`;
