import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { originsOf } from "../editing/departures.js";
import { standingVotes, viewOf, viewsOf } from "../feedback/records.js";
import { voterOf } from "../feedback/voters.js";
import { block_id, EXAMPLE_BLOCK, paging, slug } from "../fields.js";
import { graphOf, talliesOf } from "../graph.js";
import { guideOf } from "../guide.js";
import { blockSummary, findBlocks, pageOfList, pageOfQuery, requireBlock } from "../queries.js";
import { Rights, seenBy, shownTo } from "../rights.js";
import { BlockSearch } from "../search.js";
import type { FeedbackServices } from "../server.js";
import { SHIPPED_SLUG } from "../shipped.js";
import type { BlockView, Comments, History, SearchResults } from "../views.js";

const READS = { effect: "read", ontology: "articles", access: "visitors" } as const;

export function readRows({ db, limits, voterKey }: FeedbackServices) {
  const search = new BlockSearch(db);
  return [
    capability({
      ...READS,
      key: "BLOCK_CONSTITUTION",
      what: "Give the rules by which articles are divided into blocks, with calls to copy.",
      whenToUse: "before your first comment, proposal or change to a block.",
      args: {},
      example: "",
      tests: ["the rules and the calls.", "expect div_constitution != null"],
      routes: ["GET /api/blocks"],
      run: (_args, { baseUrl }) => guideOf(baseUrl, limits),
    }),
    /**
     * @reference row BLOCK_GRAPH
     * Each block's `content` followed by its `separator_after` gives the article, byte for byte. `shared_with` lists
     * the other articles that hold any of its blocks.
     */
    capability({
      ...READS,
      key: "BLOCK_GRAPH",
      what: "Read an article as its blocks, in order, each with its id and hash.",
      whenToUse: "before you comment on, propose a change to or change any block of an article.",
      args: { slug },
      example: SHIPPED_SLUG,
      tests: ["the blocks, and the rules for dividing them.", "expect type(blocks) == 'array'"],
      routes: ["GET /api/blocks/article/:slug"],
      run: ({ slug }, { caller, baseUrl }) => graphOf(db, slug, new Rights(caller), baseUrl),
    }),
    capability({
      ...READS,
      key: "BLOCK_GET",
      what: "Read one block, with its hash and the articles that hold it.",
      whenToUse: "you have a block's id, and want its words or to know where an edit would show.",
      args: { block_id },
      example: EXAMPLE_BLOCK,
      tests: ["the block and its articles.", "expect content_hash != null"],
      routes: ["GET /api/blocks/block/:block_id"],
      async run({ block_id }, { caller }): Promise<BlockView> {
        const rights = new Rights(caller);
        const block = await requireBlock(db, block_id, rights);
        const { current_version } = block;
        const tally = await talliesOf(db, [block_id], rights);
        const merged_from = await originsOf(db, block_id, rights);
        return {
          ...blockSummary(block, rights),
          current_version,
          merged_from,
          ...tally(block_id, current_version),
        };
      },
    }),
    capability({
      ...READS,
      key: "BLOCK_HISTORY",
      what: "List a block's versions with their words, newest first.",
      whenToUse: "you want to see what changed in a passage, or to get old words back.",
      args: { block_id, ...paging },
      example: EXAMPLE_BLOCK,
      tests: ["a page of versions.", "expect type(versions) == 'array'"],
      routes: ["GET /api/blocks/block/:block_id/history"],
      async run({ block_id, ...wanted }, { caller }): Promise<History> {
        const rights = new Rights(caller);
        const { current_version } = await requireBlock(db, block_id, rights);
        const visible = db
          .selectFrom("block_versions")
          .select(["version", "content", "content_hash", "action", "actor", "at"])
          .where("block_id", "=", block_id)
          .where((row) => row.or([row("version", "=", current_version), seenBy(rights)]))
          .orderBy("version", "desc");
        const { items: versions, ...page } = await pageOfQuery(db, visible, wanted);
        return { block_id, ...page, merged_from: await originsOf(db, block_id, rights), versions };
      },
    }),
    /**
     * @reference row BLOCK_COMMENTS
     * `comments` and `verdicts` are marked `outdated` after an edit, and `own_verdict` is the caller's vote. They
     * include those of the blocks that were merged into this one, which `BLOCK_HISTORY` lists in `merged_from`.
     */
    capability({
      ...READS,
      key: "BLOCK_COMMENTS",
      what: "List the comments and verdicts on a block, oldest first, with their replies.",
      whenToUse: "you want to know what has been said of a passage, and about which version.",
      args: { block_id, ...paging },
      example: EXAMPLE_BLOCK,
      tests: ["a page of comments and verdicts.", "expect type(comments) == 'array'"],
      routes: ["GET /api/blocks/block/:block_id/comments"],
      async run({ block_id, ...wanted }, context): Promise<Comments> {
        const rights = new Rights(context.caller);
        const { current_version: version } = await requireBlock(db, block_id, rights);
        const own = db.selectFrom("block_feedback").select("id").where("block_id", "=", block_id);
        const inherited = db
          .selectFrom("block_origins as origins")
          .innerJoin("block_feedback as said", "said.block_id", "origins.origin_id")
          .select("said.id")
          .where("origins.block_id", "=", block_id)
          .whereRef("said.seq", "<", "origins.revision");
        const visible = db
          .selectFrom("block_feedback")
          .select("id")
          .where("id", "in", own.unionAll(inherited))
          .where("type", "in", ["comment", "verdict"])
          .where(shownTo(rights))
          .orderBy("seq");
        const { items, ...page } = await pageOfQuery(db, visible, wanted);
        const ids = items.map(({ id }) => id);
        const views = (await viewsOf(db, ids, rights)).map((view) => ({
          ...view,
          outdated: view.outdated || view.block_id !== block_id,
        }));
        const comments = views.filter(({ type }) => type === "comment");
        const verdicts = views.filter(({ type }) => type === "verdict");
        const author = voterOf(context, voterKey)(block_id, version);
        const vote = await standingVotes(db, { block_id, version, author })
          .where(shownTo(rights))
          .executeTakeFirst();
        return {
          block_id,
          ...page,
          comments,
          verdicts,
          own_verdict: vote && (await viewOf(db, vote, rights)),
        };
      },
    }),
    capability({
      ...READS,
      key: "BLOCK_SEARCH",
      what: "Find blocks of articles by their words, best first.",
      whenToUse: "you want a passage to reuse, or to find where something is written.",
      args: {
        q: z.string().min(1).max(1000).describe("a few words"),
        ...paging,
        limit: paging.limit.unwrap().default(20).describe("how many on a page"),
      },
      example: "receipt",
      tests: ["a page of blocks, each with its articles.", "expect type(blocks) == 'array'"],
      routes: ["GET /api/blocks/search"],
      async run({ q, ...wanted }, { caller }): Promise<SearchResults> {
        const rights = new Rights(caller);
        const { items, ...page } = pageOfList(await search.find(q, rights), wanted);
        return {
          ...page,
          blocks: (await findBlocks(db, items, rights)).map((block) => blockSummary(block, rights)),
        };
      },
    }),
  ];
}
