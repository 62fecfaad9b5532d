import { TokenCaller } from "../../../kernel/authority/token-caller.js";
import { Change, capability } from "../../../kernel/capability.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import type { JsonObject } from "../../../kernel/json.js";
import { EXAMPLE_RECEIPT } from "../../../kernel/ledger/receipts.js";
import { CRITIQUE_ARGS, type Critic, type CritiqueKey, CritiqueValidator } from "../feedback/critic.js";
import { addFeedback, viewOf } from "../feedback/records.js";
import { EXAMPLE_BLOCK, EXAMPLE_HASH, id } from "../fields.js";
import { Rights } from "../rights.js";
import type { ArticleServices } from "../server.js";

const CRITIQUE = {
  tests: ["what was recorded, with the version and hash that it is about.", "expect id != null"],
  effect: "write" as const,
  ontology: "articles",
  access: "visitors" as const,
};

function criticOf({ caller, receipt }: CallContext): Critic {
  const critic = { rights: new Rights(caller), receipt };
  if (!(caller instanceof TokenCaller)) return critic;
  const { invitation, name } = caller.token.record;
  // A model's browsing tool may fetch one link several times, so repeats are recorded once.
  const onceUnder = invitation !== null || caller.inUrl ? caller.actor : undefined;
  return { ...critic, onceUnder, name: invitation === null ? undefined : name || "an invited critic" };
}

export function critiqueRows(services: ArticleServices) {
  async function record(key: CritiqueKey, args: JsonObject, context: CallContext) {
    const feedback = await new CritiqueValidator(services, context, criticOf(context)).prepare(key, args);
    return new Change((transaction) => addFeedback(transaction, feedback));
  }

  return [
    capability({
      ...CRITIQUE,
      key: "BLOCK_COMMENT",
      what: "Comment on one version of a block. It needs no credential.",
      whenToUse: "you have a question or a criticism of a passage.",
      args: CRITIQUE_ARGS.BLOCK_COMMENT,
      example: `${EXAMPLE_BLOCK}|Which node is meant?|a reader`,
      routes: ["POST /api/blocks/comment"],
      run: (args, context) => record("BLOCK_COMMENT", args, context),
    }),
    capability({
      ...CRITIQUE,
      key: "BLOCK_VERDICT",
      what: "Vote on one version of a block. It needs no credential.",
      whenToUse: "you judge that a passage is good, is bad, needs an edit or should go.",
      args: CRITIQUE_ARGS.BLOCK_VERDICT,
      example: `${EXAMPLE_BLOCK}|edit|The order of steps is unclear.|a reader`,
      routes: ["POST /api/blocks/verdict"],
      run: (args, context) => record("BLOCK_VERDICT", args, context),
    }),
    capability({
      ...CRITIQUE,
      key: "BLOCK_SUGGEST",
      what: "Propose a change to a block, for the owner to accept or reject. It needs no credential.",
      whenToUse: "you know the change but may not make it. Follow it with BLOCK_PROPOSAL and the receipt.",
      args: CRITIQUE_ARGS.BLOCK_SUGGEST,
      example: `runbook|${EXAMPLE_BLOCK}|${EXAMPLE_HASH}|edit|{"content":"Drain the node first."}|It is safer.|a reader`,
      routes: ["POST /api/blocks/suggest"],
      largeBody: true,
      run: (args, context) => record("BLOCK_SUGGEST", args, context),
    }),
  ];
}

export const proposalRow = ({ db }: ArticleServices) =>
  capability({
    key: "BLOCK_PROPOSAL",
    what: "See what became of a proposal, by its receipt. It needs no credential.",
    whenToUse: "you used BLOCK_SUGGEST and want the owner's decision and replies.",
    args: { receipt: id.describe("the receipt that BLOCK_SUGGEST answered") },
    example: EXAMPLE_RECEIPT,
    tests: ["the proposal, with its state and replies.", "expect state != null"],
    effect: "read",
    ontology: "articles",
    access: "visitors",
    routes: ["GET /api/blocks/proposals/:receipt"],
    async run({ receipt }, { caller }) {
      const proposals = db.selectFrom("block_feedback").selectAll().where("type", "=", "proposal");
      const record = await proposals.where("receipt", "=", receipt).executeTakeFirst();
      if (record) {
        const rights = new Rights(caller);
        const view = await viewOf(db, record, rights);
        // A receipt id is not secret, so it must not reveal the text of a private proposal.
        return rights.sees(record) ? view : { id: view.id, kind: view.kind, state: view.state };
      }
      throw new GrammarError(
        "not_found",
        `No proposal has the receipt ${quoted(receipt)}.`,
        "Use the receipt, starting inv_, from the answer that first recorded your proposal.",
      );
    },
  });
