import { z } from "zod";
import { oneLine, text } from "../../../kernel/arguments.js";
import { Change, capability, Overtaken } from "../../../kernel/capability.js";
import { NEW } from "../../../kernel/compare-and-swap.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { byBytes } from "../../../kernel/store/queries.js";
import type { Database } from "../../../kernel/store/store.js";
import { authorOf, changeOf, commitDraft } from "../editing/commit.js";
import { Draft } from "../editing/draft.js";
import { putArticle, requireArticleUnchanged } from "../editing/put.js";
import { requireExpectedReach } from "../editing/reach.js";
import { mergeImport, requireSameFile } from "../editing/reimport.js";
import { EXAMPLE_HASH, expected_articles, hash, paging, slug } from "../fields.js";
import { linkedArticle } from "../links.js";
import { findArticle, holdersOf, pageOfQuery, readable, summaryOf, textOf } from "../queries.js";
import { Rights, readBy } from "../rights.js";
import type { ArticleServices } from "../server.js";
import { SHIPPED_SLUG } from "../shipped.js";
import type { ActionResult, ArticleImport, ArticleList, ArticlePut, ArticleText } from "../views.js";
import { visibleImages } from "./images.js";

const ARTICLE_FIELDS = {
  slug,
  title: oneLine.max(300).optional().describe("its title; by default the present one, or the first heading"),
  markdown: text.describe("the whole text"),
  public: z.boolean().optional().describe("whether anyone may read it; a new article is private by default"),
};

export function articleRows(services: ArticleServices) {
  const { db } = services;
  return [
    capability({
      key: "ARTICLE_LIST",
      what: "List the articles that you can read, by slug.",
      whenToUse: "you need an article's slug.",
      args: {
        ...paging,
        from: slug.optional().describe("with link: the article whose text has that link"),
        link: oneLine
          .max(1000)
          .optional()
          .describe("a path such as ../other.md, to list only the article that it leads to"),
      },
      example: "",
      tests: ["a page of articles.", "expect type(articles) == 'array'"],
      effect: "read",
      ontology: "articles",
      access: "visitors",
      routes: ["GET /api/articles"],
      async run({ from, link, ...wanted }, { caller }): Promise<ArticleList> {
        const rights = new Rights(caller);
        if (link) {
          const articles = await linkedArticle(db, from, link, rights);
          return { total: articles.length, next: null, articles: articles.map(summaryOf) };
        }
        const visible = db.selectFrom("articles").selectAll().where(readBy(rights));
        const { items, ...page } = await pageOfQuery(db, visible.orderBy(byBytes(db, "slug")), wanted);
        return { ...page, articles: items.map(summaryOf) };
      },
    }),
    capability({
      key: "ARTICLE_GET",
      what: "Read an article as Markdown, with the hash needed to replace it.",
      whenToUse: "you want the whole text. For its blocks, use BLOCK_GRAPH.",
      args: {
        slug,
        format: z.enum(["json", "markdown"]).default("json").describe("markdown gives the text alone"),
      },
      example: SHIPPED_SLUG,
      tests: ["the title, text, body_hash and images.", "expect body_hash != null"],
      effect: "read",
      ontology: "articles",
      access: "visitors",
      routes: ["GET /api/articles/:slug"],
      async run({ slug, format }, { caller }): Promise<ArticleText | string> {
        const rights = new Rights(caller);
        const article = readable(await findArticle(db, slug), slug, rights);
        const markdown = textOf(article.entries);
        if (format === "markdown") return markdown;
        const images = await visibleImages(services, article, rights);
        const imports = db.selectFrom("article_imports").select("file").where("slug", "=", slug);
        const file = rights.inspects(slug) && (await imports.executeTakeFirst())?.file;
        return { ...summaryOf(article), ...(file && { file }), images, markdown };
      },
    }),
    /**
     * @reference row ARTICLE_PUT
     * A changed block that other articles share becomes this article's own copy, and is listed in `copied`. Earlier
     * splits and merges survive where the text beside them is unchanged. `article:SLUG` and `block:ID` are also object
     * paths, which need the right to the matching row.
     */
    capability({
      key: "ARTICLE_PUT",
      what: "Create an article from Markdown, or replace its text. Blocks that stay keep their ids and comments.",
      whenToUse:
        "you have a whole document. To change a passage in every article that shares it, use BLOCK_EDIT.",
      args: {
        ...ARTICLE_FIELDS,
        expected_hash: hash.optional().describe("the body_hash that you read, unless the article is new"),
        expected_articles,
      },
      example: "runbook|Runbook|Drain the node first.",
      tests: ["the body_hash, and which blocks were edited, removed or copied.", "expect body_hash != null"],
      effect: "write",
      ontology: "articles",
      routes: ["PUT /api/articles/:slug"],
      largeBody: true,
      async run({ expected_hash, expected_articles, ...put }, context) {
        const rights = new Rights(context.caller);
        rights.require(put.slug);
        const draft = await Draft.begin(services, context);
        const before = await draft.article(put.slug);
        requireArticleUnchanged(put.slug, expected_hash || NEW, before);
        const result = await putArticle(draft, put, context.baseUrl);
        await requireExpectedReach(
          draft,
          { unshared: await unsharedBy(db, result, rights) },
          expected_articles,
        );
        return changeOf(draft, context, result);
      },
    }),
    capability({
      key: "ARTICLE_UPDATE",
      what: "Publish an article, make it private, or change its title. Its text stays as it is.",
      whenToUse: "a draft is ready for anyone to read, or should no longer be read without a key.",
      args: {
        slug,
        title: oneLine.min(1).max(300).optional().describe("its new title"),
        public: z.boolean().optional().describe("whether anyone may read it"),
        expected_hash: hash.optional().describe("the body_hash that you read, to publish only that text"),
        expected_title: oneLine
          .optional()
          .describe("the title that you read, to be refused if it has another"),
      },
      example: "runbook|Runbook|true",
      tests: ["the article's title and whether it is public.", "expect body_hash != null"],
      effect: "write",
      ontology: "articles",
      routes: ["PATCH /api/articles/:slug"],
      async run({ slug, title, public: isPublic, expected_hash, expected_title }, context) {
        const rights = new Rights(context.caller);
        rights.require(slug);
        const draft = await Draft.begin(services, context);
        const article = readable(await draft.article(slug), slug, rights);
        if (expected_hash) requireArticleUnchanged(slug, expected_hash, article);
        if (expected_title !== undefined && expected_title !== article.title) {
          const message = `The article has been renamed to ${quoted(article.title)}.`;
          throw new GrammarError("STALE", message, "Read it again.", { title: article.title });
        }
        const heading = { slug, title: title ?? article.title, public: Number(isPublic ?? article.public) };
        const isSame = heading.title === article.title && heading.public === article.public;
        return changeOf(
          draft,
          context,
          summaryOf(isSame ? article : draft.rewrite(heading, article.entries).record),
        );
      },
    }),
    capability({
      key: "ARTICLE_DELETE",
      what: "Delete an article, its images and its invitations. Its blocks keep their words and history, and stay in other articles.",
      whenToUse: "an article should no longer exist.",
      args: { slug, expected_hash: hash.describe("the body_hash that you read") },
      example: `runbook|${EXAMPLE_HASH}`,
      tests: ["the slug, and the ids of the blocks that it held.", "expect deleted"],
      effect: "destructive",
      ontology: "articles",
      routes: ["DELETE /api/articles/:slug"],
      async run({ slug, expected_hash }, context) {
        const rights = new Rights(context.caller);
        rights.require(slug);
        const draft = await Draft.begin(services, context);
        const article = readable(await draft.article(slug), slug, rights);
        requireArticleUnchanged(slug, expected_hash, article);
        draft.deletions.push(article);
        return changeOf(draft, context, {
          slug,
          deleted: true,
          block_ids: article.entries.map(({ id }) => id),
        });
      },
    }),
  ];
}

/** The articles that keep the blocks of which a put makes copies. */
async function unsharedBy(
  db: Database,
  { copied }: ArticlePut,
  rights: Rights,
): Promise<ActionResult["unshared"]> {
  const holders = await holdersOf(
    db,
    copied.map(({ copied_from }) => copied_from),
  );
  return [...holders].map(([block_id, all]) => ({
    block_id,
    articles: all.filter((holder) => rights.reads(holder)).map(({ slug }) => slug),
  }));
}

const lastImport = (db: Database, slug: string) =>
  db
    .selectFrom("article_imports")
    .select(["markdown", "title", "source"])
    .where("slug", "=", slug)
    .executeTakeFirst();

const cannotMerge = (slug: string, wasImported: boolean): GrammarError =>
  new GrammarError(
    "exists",
    wasImported
      ? `The file and the article ${slug} have both changed, by too much to merge.`
      : `The article ${slug} already exists, and did not come from an import.`,
    "Export the article and merge by hand, choose another slug, or import with overwrite to replace its text.",
  );

export const importRow = (services: ArticleServices) =>
  /**
   * @reference row ARTICLE_IMPORT
   * The text is merged line by line against the last import. Where both sides changed a line, the article's stands, and
   * `conflicts` gives both, in this answer only. An article that was never imported, or a side that differs by over
   * 1,000 lines, needs `overwrite`.
   */
  capability({
    key: "ARTICLE_IMPORT",
    what: "Bring in a Markdown file as an article, keeping the edits made to the article since its last import.",
    whenToUse: "the text also lives in a file, which `grammar import markdown` sends.",
    args: {
      ...ARTICLE_FIELDS,
      overwrite: z.boolean().default(false).describe("take the file as it is, dropping those edits"),
      file: oneLine.max(1000).optional().meta({
        description: "its path within the imported folder, where an export puts it",
        "x-rest": true,
      }),
      source: z
        .string()
        .max(4096)
        .optional()
        .describe("its whole path, which tells it from another file of that name"),
    },
    example: "runbook|Runbook|Drain the node first.",
    tests: ["the body_hash, and any lines that both sides changed.", "expect type(conflicts) == 'array'"],
    effect: "write",
    ontology: "articles",
    routes: ["POST /api/articles/:slug/import"],
    largeBody: true,
    async run({ overwrite, file: path, source, ...put }, context) {
      const { slug, markdown: file } = put;
      new Rights(context.caller).require(slug);
      const draft = await Draft.begin(services, context);
      const before = await draft.article(slug);
      draft.checkSize(file, before);
      const last = await lastImport(services.db, slug);
      const imported = last?.markdown;
      const held = before && !overwrite ? textOf(before.entries) : file;
      if (imported === undefined && held !== file) throw cannotMerge(slug, false);
      if (before && last && !overwrite) {
        const wouldPublish = Boolean(before.public) && put.public === undefined;
        requireSameFile(last, { markdown: file, source }, { slug, markdown: held, wouldPublish });
      }
      const merged = mergeImport(imported ?? file, file, held);
      if (!merged) throw cannotMerge(slug, true);
      // A title that the file has not changed leaves the article's own in place.
      const title = !overwrite && put.title === last?.title ? undefined : put.title;
      const record = { markdown: file, file: path, source, title: put.title };
      const answer = await putArticle(draft, { ...put, title, markdown: merged.text }, context.baseUrl);
      return new Change(async (transaction): Promise<ArticleImport> => {
        const { db } = transaction;
        await commitDraft(transaction, draft, authorOf(context));
        if ((await lastImport(db, slug))?.markdown !== imported) throw new Overtaken();
        await db
          .insertInto("article_imports")
          .values({ slug, ...record })
          .onConflict((conflict) => conflict.column("slug").doUpdateSet(record))
          .execute();
        return { ...answer, kept_edits: merged.text !== file, conflicts: merged.conflicts };
      });
    },
  });
