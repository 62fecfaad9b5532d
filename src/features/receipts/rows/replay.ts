import { z } from "zod";
import type { Answer } from "../../../kernel/answer.js";
import type { Authority } from "../../../kernel/authority/authority.js";
import { requireConfirmation, requireOwner } from "../../../kernel/caller.js";
import { capability, Forward } from "../../../kernel/capability.js";
import { answerOf } from "../../../kernel/dispatch/answers.js";
import { openingOfMessage } from "../../../kernel/dispatch/truncate.js";
import { GrammarError } from "../../../kernel/errors.js";
import { canonicalJson } from "../../../kernel/hash.js";
import type { Json } from "../../../kernel/json.js";
import {
  EXAMPLE_RECEIPT,
  findReceipt,
  ownReceipt,
  pruned,
  type StoredCall,
  withPayloads,
} from "../../../kernel/ledger/receipts.js";
import { SERVER } from "../../../kernel/rows/row.js";
import type { ReceiptRecord } from "../../../kernel/store/schema.js";
import type { Database } from "../../../kernel/store/store.js";

const outcomeOf = (answer: Answer): Json =>
  answer.ok ? { result: answer.result } : { error: answer.error, message: openingOfMessage(answer.message) };

/** The owner's replay of another caller's call can fail where the owner's own call would not. */
const NOT_ADMITTED = ["scope_mismatch", "revoked", "token_expired", "token_exhausted", "unauthorized"];

async function wasHeld(db: Database, { first_seq }: ReceiptRecord): Promise<boolean> {
  const first = await db.selectFrom("audit").select("state").where("seq", "=", first_seq).executeTakeFirst();
  return first?.state === "pending";
}

export function receiptReplay(db: Database, authority: Authority) {
  async function compared(earlier: StoredCall, answer: Answer): Promise<Answer> {
    if (!answer.ok && answer.error === "approval_required")
      return { ...answer, replay_of: earlier.record.id };
    const record = answer.receipt ? await findReceipt(db, answer.receipt) : undefined;
    return {
      ...answer,
      replay_of: earlier.record.id,
      row_changed: record?.row_hash !== earlier.record.row_hash,
      result_changed: canonicalJson(outcomeOf(answer)) !== canonicalJson(outcomeOf(answerOf(earlier))),
    };
  }

  /**
   * @reference row RECEIPT_REPLAY
   * Also `POST /api/dispatch` with `{"replay": "inv_…"}`. The call runs with its first caller's scope, accounts and
   * limits, and its receipt names whoever asked as `replayer`. The answer adds `replay_of`, `row_changed` and
   * `result_changed`. A call that held a secret, or whose arguments were pruned or truncated, cannot be replayed.
   */
  return capability({
    key: "RECEIPT_REPLAY",
    what: "Make an earlier call of yours again, under today's scope, and say whether its row and result changed.",
    whenToUse: "you want to retry a call, or to see whether it still gives the same result. It really runs.",
    args: {
      id: z.string().describe("the earlier receipt's id"),
      as_owner: z.boolean().optional().describe("run a token's call with the owner's reach and accounts"),
    },
    example: EXAMPLE_RECEIPT,
    tests: ["the row's own answer, with row_changed and result_changed."],
    effect: "destructive",
    ontology: "audit",
    access: "tokens",
    async run({ id, as_owner }, { caller }) {
      if (as_owner) requireOwner(caller, "replay a call as the owner");
      const earlier = await withPayloads(db, await ownReceipt(db, caller, id));
      const { record, input } = earlier;
      if (!input) throw pruned(id);
      if (input.truncated) {
        throw new GrammarError(
          "invalid",
          `${id} cannot be replayed: it did not run, and its arguments were too long to keep.`,
          `Make the call afresh, with "repairs": "${id}".`,
        );
      }
      if (input.withheld || record.key === null) {
        throw new GrammarError(
          "invalid",
          `${id} cannot be replayed: it holds something that was not recorded, such as a secret.`,
          "Make the call afresh.",
        );
      }
      if (record.state === "pending" || record.state === "running") {
        throw new GrammarError(
          "invalid",
          `${id} cannot be replayed while it is ${record.state}.`,
          "Read its receipt again later.",
        );
      }
      if (as_owner && (await wasHeld(db, record)))
        requireConfirmation(caller, id, `run ${record.key}, which was held for approval`);
      const { args } = input;
      const given = typeof args === "object" ? { args: args ?? undefined } : { body: String(args) };
      const isOwn = as_owner || [caller.actor, SERVER].includes(record.actor);
      const maker = isOwn ? undefined : await authority.callerNamed(record.actor);
      const withOwnerHint = (answer: Answer): Answer =>
        maker && !answer.ok && NOT_ADMITTED.includes(answer.error)
          ? {
              ...answer,
              fix: "A replay has its first caller's reach. To use yours, send as_owner: true (--as-owner).",
            }
          : answer;
      return new Forward(
        // A preview must not come back as a call that is sent.
        { key: record.key, ...given, shape: record.preview === 1 },
        { replayOf: id, ...(maker && { caller: maker, replayer: caller.actor }) },
        (answer) => compared(earlier, withOwnerHint(answer)),
      );
    },
  });
}
