import { z } from "zod";
import { ApprovalRule } from "../../kernel/authority/approval-rule.js";
import { checkLiveChildren } from "../../kernel/authority/caps.js";
import { tokensWithHeldCalls } from "../../kernel/authority/held-calls.js";
import { Scope, termsIn } from "../../kernel/authority/scope.js";
import type { Token } from "../../kernel/authority/token.js";
import { findToken } from "../../kernel/authority/tokens.js";
import { type Caller, requireConfirmation } from "../../kernel/caller.js";
import { Change, capability, Overtaken } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type { TokenRecord } from "../../kernel/store/schema.js";
import type { Database } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { secondsFromNow } from "../../util/time.js";
import { tokenArguments as given } from "./arguments.js";
import { tokenBeneath } from "./beneath.js";
import { checkApproval, checkScope, confirmApprover } from "./checks.js";

/** Of what an edit or a revocation changes. Spending a use leaves it as it is. */
export const termsHashOf = ({
  name,
  scope,
  approve,
  expires_at,
  uses,
  rate,
  allowance,
  revoked_at,
}: TokenRecord): string =>
  sha256(JSON.stringify([name, scope, approve, expires_at, uses, rate, allowance, revoked_at]));

/** Every ancestor limits a token, so an edit from above cannot pass the editor's own limits. One from itself could. */
function checkEditable({ record, refusal }: Token, caller: Caller): void {
  if (record.id === caller.actor)
    throw new GrammarError(
      "scope_mismatch",
      "A token cannot edit itself.",
      "Mint a narrower one with TOKEN_MINT, or ask the owner.",
    );
  if (refusal?.code === "revoked")
    throw new GrammarError("invalid", "The token was revoked, and that is final.", "Mint a new one.");
  if (record.task !== null || record.invitation !== null)
    throw new GrammarError(
      "invalid",
      "The token of a lease or an invitation cannot be edited.",
      "Revoke it, and lease or invite again.",
    );
}

/** Lifting the rule under which a call waits comes to the same as approving it. */
async function confirmLoosening(
  db: Database,
  { record }: Token,
  rule: ApprovalRule | undefined,
  caller: Caller,
): Promise<void> {
  const before = ApprovalRule.fromStored(record.approve)?.terms ?? [];
  const after = rule?.terms ?? [];
  const isException = (term: string): boolean => term.startsWith("except:");
  const loosens =
    before.some((term) => !isException(term) && !after.includes(term)) ||
    (before.length > 0 && after.some((term) => isException(term) && !before.includes(term)));
  if (
    loosens &&
    (await tokensWithHeldCalls(db)).some(({ chain }) => chain.some(({ id }) => id === record.id))
  )
    requireConfirmation(caller, record.id, "change what a token asks for while a call of its waits");
}

export const tokenUpdate = ({ store: { db }, directory, limits }: Services) =>
  /**
   * @reference row TOKEN_UPDATE
   * The change holds for its children too, from their next call. With `expected_hash`, it is `STALE` if someone else
   * edited first.
   */
  capability({
    ontology: "tokens",
    access: "tokens",
    key: "TOKEN_UPDATE",
    what: "Change the name, scope or limits of a token beneath your credential. Its secret stays the same.",
    whenToUse: "a token that you minted should reach more or less. What you leave out is kept.",
    args: {
      id: z.string().describe("the token's id, starting tok_, or its name"),
      scope: given.scope.optional(),
      ttl: given.ttl.nullable().optional().describe("seconds from now until it expires; null for never"),
      uses: given.uses.nullable().optional().describe("how many more calls it may make; null for any number"),
      name: given.name.nullable().optional().describe("a label"),
      approve: given.approve
        .nullable()
        .optional()
        .describe("which calls wait for the owner: write, destructive, or scope terms; [] or null for none"),
      rate: given.rate.nullable().optional().describe("calls a minute; null for any number"),
      allowance: given.allowance
        .nullable()
        .optional()
        .describe("bytes that it may store in a day; null for the default"),
      add: given.scope.optional().describe("terms to add to its scope"),
      expected_hash: z.string().optional().describe("the terms_hash that you last read with TOKEN_LIST"),
    },
    example: "tok_0mjk2f9qz5d41402abc4b2a76b971|read",
    tests: ["the token as it now is, without its secret.", "expect id != null"],
    effect: "write",
    routes: ["PATCH /api/tokens/:id"],
    largeBody: true,
    async run(
      { id: named, scope: written, add, approve: asked, ttl, uses, name, rate, allowance, expected_hash },
      { caller },
    ) {
      const token = await tokenBeneath(db, caller, named);
      checkEditable(token, caller);
      const { id } = token.record;
      const whole = add === undefined ? written : [...termsIn(written ?? token.scope.terms), ...termsIn(add)];
      const scope = whole === undefined ? undefined : new Scope(whole);
      const approve = ApprovalRule.from(asked ?? null);
      if (scope) confirmApprover(scope, caller, token.scope);
      if (asked !== undefined) await confirmLoosening(db, token, approve, caller);
      const rows = await directory.catalog.all();
      const warnings = [
        ...(scope ? checkScope(scope, caller, rows) : []),
        ...checkApproval(approve, caller, rows),
      ];
      const changes = {
        scope: scope && JSON.stringify(scope.terms),
        approve: asked === undefined ? undefined : (approve?.stored ?? null),
        expires_at: typeof ttl === "number" ? secondsFromNow(ttl) : ttl,
        uses,
        uses_left: uses,
        name,
        rate,
        allowance,
      };
      if (Object.values(changes).every((value) => value === undefined))
        throw new GrammarError(
          "bad_arguments",
          "There is nothing to change.",
          "Give a name, scope, approve, ttl, uses, rate or allowance.",
        );
      return new Change(async (transaction) => {
        // This changes nothing, but holds other edits off, on any node.
        const locked = await transaction.db
          .updateTable("tokens")
          .set({ lineage: token.record.lineage })
          .where("id", "=", id)
          .returningAll()
          .executeTakeFirstOrThrow();
        const terms_hash = termsHashOf(locked);
        if (expected_hash !== undefined && expected_hash !== terms_hash)
          throw new GrammarError(
            "STALE",
            "The token has changed since you read it.",
            "Read it again with TOKEN_LIST, and send its terms_hash.",
            { terms_hash },
          );
        if (terms_hash !== termsHashOf(token.record)) throw new Overtaken();
        await transaction.db.updateTable("tokens").set(changes).where("id", "=", id).execute();
        // A new ttl brings an expired token back.
        if (token.refusal) await checkLiveChildren(transaction.db, token, limits);
        return { ...((await findToken(transaction.db, { id })) as Token).view(), warnings };
      });
    },
  });
