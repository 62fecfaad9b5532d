import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { viewsOf } from "../feedback/records.js";
import { slug } from "../fields.js";
import { pageOfQuery, paging } from "../paging.js";
import type { BlockParts } from "../parts.js";
import { blockSummary, findBlocks, groupBy, inChunks } from "../queries.js";
import { Rights } from "../rights.js";
import type { FeedbackRecord } from "../tables.js";
import type { Inbox } from "../views.js";
import { coveredBy, writtenIn } from "../visibility.js";

export const REVIEW = { ontology: "articles", sensitive: true } as const;

const args = {
  slug: slug.optional().describe("only what was said on this article"),
  state: z
    .enum(["open", "resolved", "accepted", "rejected", "hidden", "all"])
    .default("open")
    .describe("open, resolved, accepted, rejected, hidden or all"),
  ...paging,
};

type Filter = z.output<z.ZodObject<typeof args>>;

export function inboxRows({ db }: BlockParts) {
  function matching(types: FeedbackRecord["type"][], { slug, state }: Filter, rights: Rights) {
    let query = db.selectFrom("block_feedback").where("type", "in", types).where(coveredBy(rights));
    if (slug) {
      // What was said in no one article is listed under each that holds its block.
      const held = db.selectFrom("article_blocks").select("block_id").where("slug", "=", slug);
      query = query.where((said) =>
        said.or([writtenIn(slug), said.and([said("audience", "=", ""), said("block_id", "in", held)])]),
      );
    }
    if (state === "hidden") return query.where("hidden", "=", 1);
    return state === "all" ? query : query.where("hidden", "=", 0).where("state", "=", state);
  }

  return [
    capability({
      ...REVIEW,
      key: "REVIEW_INBOX",
      what: "List the comments, verdicts and proposals that wait for the owner, grouped by block, oldest first.",
      whenToUse: "you review what critics have said.",
      args,
      example: "",
      tests: ["a page of blocks, each with its items.", "expect type(blocks) == 'array'"],
      effect: "read",
      routes: ["GET /api/blocks/inbox"],
      async run(filter, { caller }): Promise<Inbox> {
        const rights = new Rights(caller);
        const said = matching(["comment", "verdict", "proposal"], filter, rights);
        const byBlock = said
          .select("block_id")
          .groupBy("block_id")
          .orderBy(({ fn }) => fn.min("seq"));
        const { items, ...page } = await pageOfQuery(db, byBlock, filter);
        const blockIds = items.map(({ block_id }) => block_id);
        const shown = await inChunks(blockIds, (some) =>
          said.select("id").where("block_id", "in", some).orderBy("seq").execute(),
        );
        const ids = shown.map(({ id }) => id);
        const views = groupBy(await viewsOf(db, ids), ({ block_id }) => block_id);
        const blocks = (await findBlocks(db, blockIds, rights)).map((block) => ({
          ...blockSummary(block, rights),
          items: views.get(block.block_id) ?? [],
        }));
        return { ...page, blocks };
      },
    }),
    capability({
      ...REVIEW,
      key: "REVIEW_LIST",
      what: "List the proposed changes to blocks, oldest first.",
      whenToUse: "you want the queue to accept or reject from, without comments and verdicts.",
      args,
      example: "",
      tests: ["a page of proposals.", "expect type(proposals) == 'array'"],
      effect: "read",
      routes: ["GET /api/blocks/proposals"],
      async run(filter, { caller }) {
        const proposals = matching(["proposal"], filter, new Rights(caller)).select("id").orderBy("seq");
        const { items, ...page } = await pageOfQuery(db, proposals, filter);
        const ids = items.map(({ id }) => id);
        return { ...page, proposals: await viewsOf(db, ids) };
      },
    }),
  ];
}
