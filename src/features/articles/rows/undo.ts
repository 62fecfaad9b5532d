import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import type { Database } from "../../../kernel/store/store.js";
import { articlesChanged, changesOf, findJoints, type ListedChange } from "../editing/changes.js";
import { changeOf } from "../editing/commit.js";
import { formerPlaces } from "../editing/departures.js";
import { Draft } from "../editing/draft.js";
import { reverted } from "../editing/joints.js";
import { requireExpectedReach } from "../editing/reach.js";
import { undo } from "../editing/undo.js";
import { expected_articles, paging, publish, slug } from "../fields.js";
import { type Article, findArticle, findBlocks, pageOfQuery, reachedOf, readable } from "../queries.js";
import { Rights } from "../rights.js";
import type { ArticleServices } from "../server.js";
import { SHIPPED_SLUG } from "../shipped.js";
import type { ArticleChange, ArticleChanges, DeletedBlocks } from "../views.js";

export function undoRows(services: ArticleServices) {
  const { db } = services;
  /** An article's past may be private though its text is public. */
  async function ownArticle(slug: string, rights: Rights): Promise<Article> {
    rights.require(slug);
    return readable(await findArticle(db, slug), slug, rights);
  }
  return [
    /**
     * @reference row BLOCK_CHANGES
     * An article keeps its latest 100 changes. `last_own` is the caller's latest that is still in force.
     */
    capability({
      key: "BLOCK_CHANGES",
      what: "List the latest changes to an article's blocks, newest first.",
      whenToUse: "you want to see who changed an article, or need a change's number for BLOCK_UNDO.",
      args: { slug, limit: z.int().min(1).max(20).default(10).describe("how many") },
      example: SHIPPED_SLUG,
      tests: ["the changes, and your own last one.", "expect type(changes) == 'array'"],
      effect: "read",
      ontology: "articles",
      routes: ["GET /api/blocks/article/:slug/changes"],
      async run({ slug, limit }, { caller }): Promise<ArticleChanges> {
        const rights = new Rights(caller);
        const article = await ownArticle(slug, rights);
        const all = await changesOf(db, slug);
        const own = all.find(
          ({ actor, undoes, undone }) => actor === caller.actor && undoes === null && !undone,
        );
        const wanted = all.filter((change, index) => index < limit || change === own);
        const views = await viewsOf(db, article, wanted, rights);
        return {
          changes: views.slice(0, limit),
          last_own: views.find(({ change }) => change === own?.change) ?? null,
        };
      },
    }),
    /**
     * @reference row BLOCK_UNDO
     * It brings back the same ids and bytes after a block action, accepted proposal, put, import or undo, and keeps
     * later changes elsewhere. It is `STALE` if one of those blocks or their neighbours has changed, or another article
     * has since taken up a block that it would revise. `BLOCK_RESTORE` still works then, though a version from before a
     * split brings back the later pieces' words too.
     *
     * It cannot undo a change of over about 2,500 blocks, a change of title or `public`, or deleting an article. To put
     * back a block from `BLOCK_DELETED`, give its `after` to `BLOCK_REUSE`.
     */
    capability({
      key: "BLOCK_UNDO",
      what: "Take back one change to an article's blocks, in every article that it reached.",
      whenToUse: "a block action or a whole new text was a mistake. Undoing an undo makes the change again.",
      args: {
        slug,
        change: z.int().min(1).describe("its number, from BLOCK_CHANGES"),
        publish,
        expected_articles,
      },
      example: "runbook|12",
      tests: ["every article that changed.", "expect undone != null"],
      effect: "write",
      ontology: "articles",
      routes: ["POST /api/blocks/undo"],
      async run(args, context) {
        const draft = await Draft.begin(services, context);
        const result = await undo(draft, new Rights(context.caller), args);
        await requireExpectedReach(draft, {}, args.expected_articles);
        return changeOf(draft, context, result);
      },
    }),
    capability({
      key: "BLOCK_DELETED",
      what: "List the blocks that were deleted from an article, latest first.",
      whenToUse: "a passage is missing, and you want to put it back with BLOCK_REUSE.",
      args: { slug, ...paging },
      example: SHIPPED_SLUG,
      tests: ["a page of blocks, each with its old place.", "expect type(blocks) == 'array'"],
      effect: "read",
      ontology: "articles",
      routes: ["GET /api/blocks/article/:slug/deleted"],
      async run({ slug, ...wanted }, { caller }): Promise<DeletedBlocks> {
        const rights = new Rights(caller);
        const article = await ownArticle(slug, rights);
        const deleted = db
          .selectFrom("block_departures")
          .select("block_id")
          .where("slug", "=", slug)
          .where("fate", "=", "deleted")
          .orderBy("revision", "desc")
          .orderBy("block_id");
        const { items, ...page } = await pageOfQuery(db, deleted, wanted);
        const ids = items.map(({ block_id }) => block_id);
        const placeOf = await formerPlaces(db, article);
        const blocks = (await findBlocks(db, ids, rights)).map(({ block_id, content, content_hash }) => ({
          block_id,
          content,
          content_hash,
          after: placeOf(block_id),
        }));
        return { ...page, blocks };
      },
    }),
  ];
}

async function viewsOf(
  db: Database,
  article: Article,
  changes: ListedChange[],
  rights: Rights,
): Promise<ArticleChange[]> {
  const numbers = changes.map(({ change }) => change);
  const reached = numbers.length > 0 ? await articlesChanged(db, numbers) : [];
  const views: ArticleChange[] = [];
  for (const { slug, ...listed } of changes) {
    const joints = !listed.undone && (await findJoints(db, slug, listed.change));
    const articles = reached
      .filter((each) => each.change === listed.change && rights.reads(each))
      .map(reachedOf);
    views.push({ ...listed, articles, can_undo: Boolean(joints && reverted(article.entries, joints)) });
  }
  return views;
}
