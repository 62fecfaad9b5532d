import { z } from "zod";
import { Change, capability } from "../../../kernel/capability.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import { type JsonObject, parseStored } from "../../../kernel/json.js";
import type { Transaction } from "../../../kernel/store/store.js";
import { authorOf, commitDraft, nextRevision } from "../editing/commit.js";
import { Draft } from "../editing/draft.js";
import { Editor } from "../editing/editor.js";
import { requireExpectedReach } from "../editing/reach.js";
import { body, checkLength } from "../feedback/critic.js";
import { oldestOfEach } from "../feedback/oldest.js";
import { addFeedback, requireFeedback, viewOf, viewsOf } from "../feedback/records.js";
import { id as anyId, expected_articles, paging, slug } from "../fields.js";
import { type Article, type Block, blockSummary, findBlocks, groupBy, pageOfQuery } from "../queries.js";
import { coveredBy, Rights, writtenIn } from "../rights.js";
import type { ArticleServices } from "../server.js";
import type { FeedbackRecord } from "../tables.js";
import type { Feedback, Inbox } from "../views.js";
import { applyProposal, type ProposalKind } from "./actions.js";

const REVIEW = { ontology: "articles", sensitive: true } as const;

const filters = {
  slug: slug.optional().describe("only what was said on this article"),
  state: z
    .enum(["open", "resolved", "accepted", "rejected", "replaced", "hidden", "all"])
    .default("open")
    .describe("open, resolved, accepted, rejected, replaced, hidden or all"),
  ...paging,
};

type Filter = z.output<z.ZodObject<typeof filters>>;

export function inboxRows({ db }: ArticleServices) {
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
    /**
     * @reference row REVIEW_INBOX
     * When a page is full, a block gives its oldest items and counts the rest in `more`.
     */
    capability({
      ...REVIEW,
      key: "REVIEW_INBOX",
      what: "List the comments, verdicts and proposals that wait for the owner, grouped by block, oldest first.",
      whenToUse: "you review what critics have said.",
      args: filters,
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
        const { ids, counts } = await oldestOfEach(db, said, blockIds);
        const views = groupBy(await viewsOf(db, ids), ({ block_id }) => block_id);
        const blocks = (await findBlocks(db, blockIds, rights)).map((block) => {
          const items = views.get(block.block_id) ?? [];
          const more = (counts.get(block.block_id) ?? 0) - items.length;
          return { ...blockSummary(block, rights), items, ...(more > 0 && { more }) };
        });
        return { ...page, blocks };
      },
    }),
    capability({
      ...REVIEW,
      key: "REVIEW_LIST",
      what: "List the proposed changes to blocks, oldest first.",
      whenToUse: "you want the queue to accept or reject from, without comments and verdicts.",
      args: filters,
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

const EXAMPLE_ID = "prp_0mjk2f9qz5d41402abc4b2a76b971";
const DECISION = {
  ...REVIEW,
  effect: "write" as const,
  example: EXAMPLE_ID,
  tests: ["the item as it is now.", "expect state != null"],
};

const id = anyId.describe("its id, from REVIEW_INBOX");
const note = body.optional().meta({ description: "a reply to its author", "x-rest": true });
const undo = z.boolean().default(false).describe("true to take this back");

type Decided = Partial<Pick<FeedbackRecord, "state" | "hidden">>;
type Decide = (record: FeedbackRecord, transaction: Transaction) => Decided | Promise<Decided>;

function requireOpenProposal({ id, type, state, hidden }: FeedbackRecord): void {
  if (type !== "proposal")
    throw new GrammarError("invalid", `${id} is a ${type}, not a proposal.`, "Close it with REVIEW_RESOLVE.");
  if (state !== "open")
    throw new GrammarError(
      "exists",
      `${id} was already ${state}.`,
      "A proposal is decided once. Make a new one.",
      { proposal_state: state },
    );
  if (hidden)
    throw new GrammarError("invalid", `${id} is hidden.`, "Show it again with REVIEW_HIDE and undo.", {
      proposal_state: "hidden",
    });
}

const outdated = (message: string, details?: JsonObject): GrammarError =>
  new GrammarError(
    "STALE",
    message,
    "Reject the proposal, and make the change directly if it is still wanted.",
    details,
  );

/** Compares versions and not hashes, since a block that was changed and changed back has its old hash again. */
function requireSameVersion(
  { version }: FeedbackRecord,
  { current_version, content_hash, content }: Block,
): void {
  if (version === current_version) return;
  throw outdated("The block has changed since this was proposed.", { current_hash: content_hash, content });
}

/** The proposal's own arguments, with a place given by its neighbour alone. */
function argumentsOf({ payload, seq, audience }: FeedbackRecord, article: Article | undefined): JsonObject {
  if (!article || audience !== article.slug)
    throw outdated("The article that this was proposed for was deleted.");
  const given = parseStored<JsonObject>(payload ?? "{}");
  const { position, to_position, ...rest } = given;
  if (rest.after !== undefined || (position ?? to_position) === undefined) return rest;
  // An older server stored only the position.
  if (article.revision > seq) throw outdated("The article has changed since this place was proposed.");
  return given;
}

export function reviewRows(services: ArticleServices) {
  function review<More extends JsonObject = Record<never, never>>(
    id: string,
    reply: string | undefined,
    context: CallContext,
    decide: Decide,
    more?: More,
  ): Change<Feedback & More> {
    const { caller, receipt } = context;
    return new Change(async (transaction) => {
      const { db } = transaction;
      await nextRevision(db);
      const record = await requireFeedback(db, id, new Rights(caller));
      const { state = record.state, hidden = record.hidden } = await decide(record, transaction);
      await db.updateTable("block_feedback").set({ state, hidden }).where("id", "=", id).execute();
      if (reply) {
        const signature = { actor: caller.actor, verified: 1, receipt, fingerprint: null };
        await addFeedback(transaction, {
          ...record,
          ...signature,
          type: "reply",
          reply_to: id,
          body: reply,
          kind: state === record.state ? null : state,
          payload: null,
        });
      }
      return Object.assign(await viewOf(db, record), more);
    });
  }

  return [
    /**
     * @reference row REVIEW_ACCEPT
     * It is also `STALE` if the block has left the article, if the place for a move or reuse is gone, or if a reuse
     * would publish anything private.
     */
    capability({
      ...DECISION,
      key: "REVIEW_ACCEPT",
      what: "Apply a proposal, once, unless its block has changed since it was made.",
      whenToUse: "you agree with a proposed change.",
      args: { id, note, expected_articles },
      routes: ["POST /api/blocks/proposals/:id/accept"],
      async run({ id, note, expected_articles }, context) {
        checkLength("note", note ?? "", services.limits);
        const rights = new Rights(context.caller);
        const draft = await Draft.begin(services, context);
        const proposal = await requireFeedback(services.db, id, rights);
        requireOpenProposal(proposal);
        const { block_id, content_hash, article_slug, kind } = proposal;
        const slug = article_slug ?? "";
        const payload = argumentsOf(proposal, await draft.article(slug));
        requireSameVersion(proposal, await draft.block(block_id, rights));
        const applied = await applyProposal(
          new Editor(draft, rights, "acceptance"),
          kind as ProposalKind,
          { slug, block_id, expected_hash: content_hash },
          payload,
        );
        await requireExpectedReach(draft, applied, expected_articles);
        const accept: Decide = async (record, transaction) => {
          requireOpenProposal(record);
          await commitDraft(transaction, draft, authorOf(context));
          return { state: "accepted" };
        };
        return review(id, note, context, accept, { applied, articles: applied.articles });
      },
    }),
    capability({
      ...DECISION,
      key: "REVIEW_REJECT",
      what: "Turn a proposal down.",
      whenToUse: "you disagree with a proposed change, or it is outdated.",
      args: { id, note },
      routes: ["POST /api/blocks/proposals/:id/reject"],
      run({ id, note }, context) {
        checkLength("note", note ?? "", services.limits);
        return review(id, note, context, (record) => {
          requireOpenProposal(record);
          return { state: "rejected" };
        });
      },
    }),
    capability({
      ...DECISION,
      key: "REVIEW_REPLY",
      what: "Reply to a comment, verdict or proposal. Whoever can read that now can read the reply.",
      whenToUse: "a critic needs an answer.",
      args: { id, body: body.describe("the reply") },
      example: `${EXAMPLE_ID}|Thank you. It is the primary node.`,
      routes: ["POST /api/blocks/inbox/:id/reply"],
      run({ id, body }, context) {
        checkLength("body", body, services.limits);
        return review(id, body, context, () => ({}));
      },
    }),
    capability({
      ...DECISION,
      key: "REVIEW_RESOLVE",
      what: "Take a comment or verdict out of the inbox. It stays on its block, marked as resolved.",
      whenToUse: "it has been dealt with.",
      args: { id, undo },
      routes: ["POST /api/blocks/inbox/:id/resolve"],
      run: ({ id, undo }, context) =>
        review(id, undefined, context, ({ type, state }) => {
          // Reopening it would count its voter twice.
          if (state === "replaced")
            throw new GrammarError(
              "STALE",
              "Its voter has replaced this vote.",
              "Deal with the later vote instead.",
            );
          if (type !== "proposal") return { state: undo ? "open" : "resolved" };
          throw new GrammarError("invalid", `${id} is a proposal.`, "Use REVIEW_ACCEPT or REVIEW_REJECT.");
        }),
    }),
    capability({
      ...DECISION,
      key: "REVIEW_HIDE",
      what: "Hide a comment, verdict or proposal from every page and count. Its words are kept.",
      whenToUse: "it is spam or abuse.",
      args: { id, undo },
      routes: ["POST /api/blocks/inbox/:id/hide"],
      run: ({ id, undo }, context) => review(id, undefined, context, () => ({ hidden: Number(!undo) })),
    }),
  ];
}
