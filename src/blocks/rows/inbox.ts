import { z } from "zod";
import { type Capability, capability } from "../../capability/capability.js";
import type { FeedbackRecord } from "../../store/block-schema.js";
import { viewsOf } from "../feedback/records.js";
import { pageOf, paging, slug } from "../fields.js";
import type { BlockParts } from "../parts.js";
import { blockSummary, findBlocks, groupBy } from "../queries.js";
import { Rights } from "../rights.js";
import type { Inbox } from "../views.js";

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

export function inboxRows({ db }: BlockParts): Capability[] {
  async function matching(
    types: FeedbackRecord["type"][],
    { slug, state }: Filter,
    rights: Rights,
  ): Promise<{ id: string; block_id: string }[]> {
    let query = db
      .selectFrom("block_feedback")
      .select(["id", "block_id", "audience"])
      .where("type", "in", types);
    if (state === "hidden") query = query.where("hidden", "=", 1);
    else if (state !== "all") query = query.where("hidden", "=", 0).where("state", "=", state);
    return (await query.orderBy("seq").execute()).filter(
      ({ audience }) => rights.coversAny(audience) && (!slug || audience.split(" ").includes(slug)),
    );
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
        const all = await matching(["comment", "verdict", "proposal"], filter, rights);
        const byBlock = groupBy(all, ({ block_id }) => block_id);
        const { items: blockIds, ...page } = pageOf([...byBlock.keys()], filter);
        const ids = blockIds.flatMap((block_id) => byBlock.get(block_id) ?? []).map(({ id }) => id);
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
        const all = await matching(["proposal"], filter, new Rights(caller));
        const { items, ...page } = pageOf(
          all.map(({ id }) => id),
          filter,
        );
        return { ...page, proposals: await viewsOf(db, items) };
      },
    }),
  ];
}
