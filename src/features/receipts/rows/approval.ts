import { z } from "zod";
import { errorOf, failureOf } from "../../../kernel/answer.js";
import type { Authority } from "../../../kernel/authority/authority.js";
import { narrowed } from "../../../kernel/authority/narrowed.js";
import { type Caller, requireConfirmation } from "../../../kernel/caller.js";
import { Change, capability } from "../../../kernel/capability.js";
import type { Dispatcher } from "../../../kernel/dispatch/dispatcher.js";
import { argumentsErased } from "../../../kernel/dispatch/refusals.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { JsonObject } from "../../../kernel/json.js";
import type { Ledger } from "../../../kernel/ledger/ledger.js";
import { claimPending, NotPending } from "../../../kernel/ledger/pending.js";
import {
  EXAMPLE_RECEIPT,
  findReceipt,
  noSuchReceipt,
  stateOf,
  withPayloads,
} from "../../../kernel/ledger/receipts.js";
import { MAX_TIMEOUT_MS } from "../../../kernel/row.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import type { ReceiptRecord } from "../../../kernel/store/schema.js";
import { mayDecide } from "../rights.js";

const id = z.string().describe("the pending receipt's id");

const DECIDES = { ontology: "audit", sensitive: true, example: EXAMPLE_RECEIPT } as const;

const TOKEN_DEATHS = ["revoked", "token_expired"] as const;

function requirePending(record: ReceiptRecord): void {
  if (stateOf(record) !== "pending") throw new NotPending(record.id, stateOf(record));
}

export function approvalCapabilities(
  dispatcher: Dispatcher,
  authority: Authority,
  directory: Directory,
  ledger: Ledger,
) {
  const { db } = ledger.store;

  async function decidable(caller: Caller, receipt: string): Promise<ReceiptRecord> {
    const pending = await findReceipt(db, receipt);
    if (!pending) throw noSuchReceipt(receipt);
    if (!(await mayDecide(directory, caller, pending))) {
      throw new GrammarError(
        "scope_mismatch",
        "You may decide only calls that you could make without approval, or an unrelated token's that your decide: terms match.",
        "Leave it to the owner.",
      );
    }
    return pending;
  }

  return [
    /**
     * @reference row RECEIPT_APPROVE
     * A held call answers 202 `approval_required` with a `pending` receipt, and the same call repeated meanwhile gets
     * the same one. Its maker waits with `RECEIPT_WAIT`, which no scope removes, and which gives the `state` and any
     * `result` or `failure`. A call with secret arguments is refused rather than held, as is `DIR_TEST` of a row that
     * needs approval.
     *
     * The call runs with its recorded arguments. It is denied instead if its row or a step has changed, or if its token
     * has ended, run out or lost the row.
     *
     * A token whose scope names this row or `RECEIPT_DENY` decides calls that it could make itself without approval.
     * `decide:` terms add the calls of unrelated tokens: those that do not descend, even by a lease, from the same
     * token of the owner's. A sensitive row needs `decide:row:KEY`. No token decides its own call, or one that touches
     * a row under its `except:`. The result goes to the call's maker.
     */
    capability({
      ...DECIDES,
      key: "RECEIPT_APPROVE",
      what: "Approve a call that is waiting, and run it, once, as the token that made it.",
      whenToUse: "you have read a pending receipt's request and want it to go ahead.",
      args: { id },
      tests: ["the receipt's new state.", "expect state != 'pending'"],
      effect: "destructive",
      reachesOutside: true,
      timeoutMs: MAX_TIMEOUT_MS,
      routes: ["POST /api/receipts/:id/approve"],
      async run({ id }, { caller, baseUrl }) {
        const pending = await decidable(caller, id);
        // Its token died first. The answer is the same whether the server or this approval noticed.
        const death = TOKEN_DEATHS.find((code) => pending.state === "denied" && pending.error === code);
        if (death) {
          const failure = {
            error: death,
            message: "Its token was revoked or had expired, so it did not run.",
          };
          return { id, key: pending.key, state: pending.state, failure };
        }
        requirePending(pending);
        requireConfirmation(caller, id, `approve ${pending.key}`);
        const { input } = await withPayloads(db, pending);
        if (input?.withheld) throw argumentsErased(id);
        const maker = await authority.callerNamed(pending.actor);
        // The flow or agent that narrowed the caller has ended, and approval must not widen its reach.
        const asMaker = input?.narrowed ? narrowed(maker, ({ key }) => key === pending.key) : maker;
        const answer = await dispatcher.dispatch(
          { key: pending.key ?? "", args: input?.args as JsonObject },
          {
            caller: asMaker,
            baseUrl,
            approval: { pending, by: caller.actor },
            approvedSteps: input?.steps,
            readOnly: input?.read_only,
          },
        );
        // An answer with no receipt means that someone else decided first.
        if (!answer.ok && !answer.receipt) throw errorOf(answer);
        // The result is for the token that asked, and for the owner, who can both read the receipt.
        const why = answer.ok ? undefined : { error: answer.error, message: answer.message };
        return { id, key: pending.key, state: (await findReceipt(db, id))?.state, failure: why };
      },
    }),
    capability({
      ...DECIDES,
      key: "RECEIPT_DENY",
      what: "Deny a call that is waiting for approval, so that it never runs.",
      whenToUse: "a pending receipt's request should not go ahead.",
      args: { id, reason: z.string().max(2000).optional().describe("what to tell the caller") },
      tests: ["the receipt's new state.", "expect state == 'denied'"],
      effect: "write",
      routes: ["POST /api/receipts/:id/deny"],
      async run({ id, reason }, { caller }) {
        const call = await decidable(caller, id);
        requirePending(call);
        const output = failureOf(
          new GrammarError(
            "denied",
            "The call was denied, and did not run.",
            "Do not make it again unless you are asked to.",
            { reason },
          ),
        );
        return new Change(async (transaction) => {
          await claimPending(transaction.db, id);
          await ledger.recordIn(transaction, [
            { call, state: "denied", by: { actor: caller.actor, action: "deny" }, output, error: "denied" },
          ]);
          return { id, key: call.key, state: "denied" };
        });
      },
    }),
  ];
}
