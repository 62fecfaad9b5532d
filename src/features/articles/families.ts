import { z } from "zod";
import { parseArguments } from "../../kernel/arguments.js";
import { NEW } from "../../kernel/compare-and-swap.js";
import type { CallContext } from "../../kernel/context.js";
import { requireRightTo } from "../../kernel/dispatch/refusals.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type { Intent, PathFamily, SharedObject, Swap } from "../../kernel/path-family.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { pageOfNames } from "../../kernel/store/queries.js";
import { authorOf, commitDraft } from "./editing/commit.js";
import { Draft } from "./editing/draft.js";
import { Editor } from "./editing/editor.js";
import { putArticle, requireArticleUnchanged } from "./editing/put.js";
import { slug as slugField } from "./fields.js";
import { findArticle, readable, requireBlock, textOf } from "./queries.js";
import { outsideArticles, Rights, readBy } from "./rights.js";
import type { ArticleServices } from "./server.js";

type RowsByIntent = Record<Intent, string>;

const BLOCK_ROWS = {
  read: "BLOCK_GET",
  history: "BLOCK_HISTORY",
  write: "BLOCK_EDIT",
  delete: "BLOCK_DELETE",
};
const ARTICLE_ROWS = {
  read: "ARTICLE_GET",
  history: "ARTICLE_GET",
  write: "ARTICLE_PUT",
  delete: "ARTICLE_DELETE",
};

const hashOf = (content: string | undefined): string => (content === undefined ? NEW : sha256(content));

const swapOf = (draft: Draft, content: string | undefined, context: CallContext): Swap => ({
  content,
  apply: (transaction) => commitDraft(transaction, draft, authorOf(context)).then(() => true),
});

/** `block:ID` and `article:SLUG`. Opening one needs the right to call the equivalent BLOCK_ or ARTICLE_ row. */
export function blockFamilies(services: ArticleServices, directory: Directory): PathFamily[] {
  const { db } = services;

  async function admit(rows: RowsByIntent, intent: Intent, context: CallContext): Promise<Rights> {
    await requireRightTo(directory, rows[intent], context);
    const rights = new Rights(context.caller);
    // An object's history does not say which of its versions were private.
    if (intent === "history" && !rights.coversAll) throw outsideArticles("an object's history");
    return rights;
  }

  const blocks: PathFamily = {
    prefix: "block",
    async open(block_id, intent, context) {
      const rights = await admit(BLOCK_ROWS, intent, context);
      await requireBlock(db, block_id, rights);
      return {
        name: block_id,
        read: async (from) => (await requireBlock(from, block_id, rights)).content,
        async prepare(before, content) {
          if (content === undefined) {
            throw new GrammarError(
              "invalid",
              "A block's words are never deleted.",
              "Take it out of an article with BLOCK_DELETE.",
            );
          }
          const draft = await Draft.begin(services, context);
          await new Editor(draft, rights).edit({ block_id, expected_hash: hashOf(before), content });
          return swapOf(draft, draft.versions.get(block_id)?.content ?? before, context);
        },
      };
    },
    async list(range, context) {
      const rights = await admit(BLOCK_ROWS, "read", context);
      const held = db
        .selectFrom("article_blocks")
        .innerJoin("articles", "articles.slug", "article_blocks.slug")
        .select("block_id as name")
        .distinct();
      return pageOfNames(db, held.where(readBy(rights)), range);
    },
  };

  const articles: PathFamily = {
    prefix: "article",
    async open(path, intent, context) {
      const { path: slug } = parseArguments(z.object({ path: slugField }), { path }, "bad_arguments");
      const rights = await admit(ARTICLE_ROWS, intent, context);
      if (intent !== "read") rights.require(slug);
      const read: SharedObject["read"] = async (from) => {
        const article = await findArticle(from, slug);
        return !article && rights.covers(slug) ? undefined : textOf(readable(article, slug, rights).entries);
      };
      if (!rights.covers(slug)) await read(db);
      return {
        name: slug,
        read,
        async prepare(before, markdown) {
          const draft = await Draft.begin(services, context);
          const article = await draft.article(slug);
          requireArticleUnchanged(slug, hashOf(before), article);
          if (markdown !== undefined) await putArticle(draft, { slug, markdown }, context.baseUrl);
          else if (article) draft.deletions.push(article);
          return swapOf(draft, markdown, context);
        },
      };
    },
    async list(range, context) {
      const rights = await admit(ARTICLE_ROWS, "read", context);
      return pageOfNames(db, db.selectFrom("articles").select("slug as name").where(readBy(rights)), range);
    },
  };

  return [blocks, articles];
}
