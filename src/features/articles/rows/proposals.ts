// How a critic follows a proposal.
import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { EXAMPLE_RECEIPT } from "../../../kernel/ledger/receipts.js";
import { stateOf, viewsOf } from "../feedback/records.js";
import { id, paging } from "../fields.js";
import { findBlocks, findRecord, pageOfQuery } from "../queries.js";
import { Rights } from "../rights.js";
import type { ArticleServices } from "../server.js";
import type { FeedbackRecord } from "../tables.js";
import type { Followed, Page } from "../views.js";

const READS = { effect: "read", ontology: "articles", access: "visitors" } as const;
const MOST_FOLLOWED = 50;

export function proposalRows({ db }: ArticleServices) {
  const proposals = db.selectFrom("block_feedback").selectAll().where("type", "=", "proposal");

  /** Neither a receipt nor an id is a secret, so a stranger learns only the state of what is private or hidden. */
  async function followed(record: FeedbackRecord, rights: Rights): Promise<Followed> {
    const mayRead = record.hidden ? rights.coversAll : rights.sees(record);
    const [view] = mayRead ? await viewsOf(db, [record.id], rights) : [];
    if (!view) return { id: record.id, kind: record.kind ?? "", state: stateOf(record) };
    const article = view.article_deleted ? undefined : await findRecord(db, record.audience);
    return { ...view, article_title: article && rights.reads(article) ? article.title : undefined };
  }

  async function textBefore({ block_id, version, author }: FeedbackRecord, rights: Rights) {
    const [block] = await findBlocks(db, [block_id], rights);
    if (block?.current_version === version) return block.content;
    const earlier = await db
      .selectFrom("block_versions")
      .select(["content", "public", "audience"])
      .where("block_id", "=", block_id)
      .where("version", "=", version)
      .executeTakeFirstOrThrow();
    // Whoever proposed a change to a version has read it.
    return rights.sees(earlier) || author === rights.caller.actor ? earlier.content : undefined;
  }

  return [
    /**
     * @reference row BLOCK_PROPOSAL
     * It gives the `original` text and the `replies`. A stranger gets only `id`, `kind` and `state`, unless the
     * proposal was made in public, its article is still public, and it is not hidden.
     */
    capability({
      ...READS,
      key: "BLOCK_PROPOSAL",
      what: "See what became of a proposal, by its receipt. It needs no credential.",
      whenToUse: "you used BLOCK_SUGGEST and want the owner's decision and replies.",
      args: { receipt: id.describe("the receipt that BLOCK_SUGGEST answered, or the proposal's id") },
      example: EXAMPLE_RECEIPT,
      tests: ["the proposal, with its state and replies.", "expect state != null"],
      routes: ["GET /api/blocks/proposals/:receipt"],
      page: "/suggestions/:receipt",
      async run({ receipt }, { caller }): Promise<Followed> {
        const record = await proposals
          .where(receipt.startsWith("prp_") ? "id" : "receipt", "=", receipt)
          .orderBy("seq")
          .executeTakeFirst();
        if (!record) {
          throw new GrammarError(
            "not_found",
            `No proposal has the receipt or id ${quoted(receipt)}.`,
            "Use the receipt, starting inv_, from the answer that first recorded your proposal.",
          );
        }
        const rights = new Rights(caller);
        const view = await followed(record, rights);
        return "body" in view ? { ...view, original: await textBefore(record, rights) } : view;
      },
    }),
    capability({
      ...READS,
      key: "BLOCK_OWN_PROPOSALS",
      what: "List the proposals that your credential made, and any whose ids you give, newest first.",
      whenToUse: "you want to know what became of your proposals, and did not keep their receipts.",
      args: {
        ids: z
          .array(id)
          .max(MOST_FOLLOWED)
          .default([])
          .describe("proposals that you made with no credential"),
        ...paging,
        limit: z.int().min(1).max(MOST_FOLLOWED).default(20).describe("how many on a page"),
      },
      example: "",
      tests: ["a page of proposals, each with its state.", "expect type(proposals) == 'array'"],
      routes: ["GET /api/blocks/own-proposals"],
      async run({ ids, ...wanted }, { caller }): Promise<Page & { proposals: Followed[] }> {
        const rights = new Rights(caller);
        const own = proposals.where((row) =>
          row.or([
            ...(rights.isVisitor ? [] : [row("author", "=", caller.actor)]),
            ...(ids.length > 0 ? [row("id", "in", ids)] : []),
          ]),
        );
        const { items, ...page } = await pageOfQuery(db, own.orderBy("seq", "desc"), wanted);
        return { ...page, proposals: await Promise.all(items.map((record) => followed(record, rights))) };
      },
    }),
  ];
}
