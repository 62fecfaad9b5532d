import { TokenCaller, tokenOf } from "../../../kernel/authority/token-caller.js";
import { type Caller, jsonLimitsFor } from "../../../kernel/caller.js";
import { Change, capability } from "../../../kernel/capability.js";
import type { CallContext } from "../../../kernel/context.js";
import type { JsonObject } from "../../../kernel/json.js";
import { CRITIQUE_ARGS, type Critic, type CritiqueKey, CritiqueValidator } from "../feedback/critic.js";
import { readTagBody } from "../feedback/tag-body.js";
import { voterOf } from "../feedback/voters.js";
import { EXAMPLE_BLOCK, EXAMPLE_HASH } from "../fields.js";
import { Rights } from "../rights.js";
import type { FeedbackServices } from "../server.js";

const CRITIQUE = {
  tests: ["what was recorded, with the version and hash that it is about.", "expect id != null"],
  effect: "write" as const,
  ontology: "articles",
  access: "visitors" as const,
};

function criticOf(context: CallContext, voterKey: string): Critic {
  const { caller, receipt } = context;
  const rights = new Rights(caller);
  const critic = {
    rights,
    receipt,
    voter: voterOf(context, voterKey),
    author: rights.isVisitor ? null : caller.actor,
  };
  if (!(caller instanceof TokenCaller)) return critic;
  const { invitation, name } = caller.token.record;
  // A model's browsing tool may fetch one link several times, so repeats are recorded once.
  const onceUnder = invitation !== null || caller.inUrl ? caller.actor : undefined;
  return { ...critic, onceUnder, name: invitation === null ? undefined : name || "an invited critic" };
}

export function critiqueRows(services: FeedbackServices) {
  async function record(key: CritiqueKey, args: JsonObject, context: CallContext) {
    const critic = criticOf(context, services.voterKey);
    const validator = await CritiqueValidator.begin(services, context, critic);
    const feedback = await validator.prepare(key, args);
    return new Change((transaction) => validator.record(transaction, feedback));
  }

  const readBody = (key: CritiqueKey) => (body: string, caller: Caller) => {
    const { invitation, name } = tokenOf(caller)?.record ?? {};
    return invitation ? readTagBody(key, body, name, jsonLimitsFor(caller, services.limits)) : undefined;
  };

  return [
    capability({
      ...CRITIQUE,
      key: "BLOCK_COMMENT",
      what: "Comment on one version of a block. It needs no credential.",
      whenToUse: "you have a question or a criticism of a passage.",
      args: CRITIQUE_ARGS.BLOCK_COMMENT,
      example: `${EXAMPLE_BLOCK}|Which node is meant?|a reader`,
      whenDone: "Your comment is posted",
      routes: ["POST /api/blocks/comment"],
      readBody: readBody("BLOCK_COMMENT"),
      run: (args, context) => record("BLOCK_COMMENT", args, context),
    }),
    /**
     * @reference row BLOCK_VERDICT
     * A tally is a sign of opinion, since one person can be several voters. Each of these is one voter: the owner; a
     * token, with those minted from it and their leases; an invitation; a pasted answer's `actor`; and a visitor's IPv4
     * address or IPv6 /64. Behind a proxy, set `--trust-proxy`, or all visitors are one. A visitor's address is stored
     * with the vote only as a keyed hash, which takes both the database and the vault key to test.
     */
    capability({
      ...CRITIQUE,
      key: "BLOCK_VERDICT",
      what: "Vote on one version of a block, in place of your earlier vote on it. It needs no credential.",
      whenToUse: "you judge that a passage is good, is bad, needs an edit or should go.",
      args: CRITIQUE_ARGS.BLOCK_VERDICT,
      example: `${EXAMPLE_BLOCK}|edit|The order of steps is unclear.|a reader`,
      whenDone: "Your vote is counted",
      routes: ["POST /api/blocks/verdict"],
      readBody: readBody("BLOCK_VERDICT"),
      run: (args, context) => record("BLOCK_VERDICT", args, context),
    }),
    capability({
      ...CRITIQUE,
      key: "BLOCK_SUGGEST",
      what: "Propose a change to a block, for the owner to accept or reject. It needs no credential.",
      whenToUse: "you know the change but may not make it. Follow it with BLOCK_PROPOSAL and the receipt.",
      args: CRITIQUE_ARGS.BLOCK_SUGGEST,
      example: `runbook|${EXAMPLE_BLOCK}|${EXAMPLE_HASH}|edit|{"content":"Drain the node first."}|It is safer.|a reader`,
      whenDone: "Your suggestion is sent",
      routes: ["POST /api/blocks/suggest"],
      largeBody: true,
      readBody: readBody("BLOCK_SUGGEST"),
      run: (args, context) => record("BLOCK_SUGGEST", args, context),
    }),
  ];
}
