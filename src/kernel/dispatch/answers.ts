import { type Answer, type Failure, failureOf, type Success, TOOL_RESULT } from "../answer.js";
import { GrammarError } from "../errors.js";
import { isJsonObject } from "../json.js";
import { pruned, type StoredCall, stateOf } from "../ledger/receipts.js";
import type { Offload } from "../metering/offload.js";
import { meteredSelect } from "../select.js";

/** Compiles a call's `select` before anything runs, to apply to its answer afterwards. */
export function selecting(
  expression: string | undefined,
  offload: Offload,
): (answer: Success) => Answer | Promise<Answer> {
  if (!expression) return (answer) => answer;
  const select = meteredSelect(expression);
  return async (answer) => {
    try {
      return { ...answer, result: await select(answer.result, offload), [TOOL_RESULT]: undefined };
    } catch (error) {
      const { receipt } = answer;
      const fix = `The call itself succeeded, so do not repeat it. Select from its result with RECEIPT_READ ${receipt}.`;
      return { ...failureOf(error as GrammarError), ran: true, fix, receipt };
    }
  };
}

export function approvalRequired(key: string, receipt: string, expiresAt: string | null): Failure {
  return failureOf(
    new GrammarError(
      "approval_required",
      `${key} has not run: it is waiting for the owner's approval.`,
      `Say that it is waiting, then wait for its outcome with RECEIPT_WAIT ${receipt}, through DISPATCH_READ if that is not among your tools. Do not try another way.`,
      { receipt, state: "pending", expires_at: expiresAt },
    ),
  );
}

/** A script that has paused answers with the held call's receipt, in place of its own. */
export const withReceipt = (failure: Failure, receipt: string | undefined): Failure =>
  failure.script_receipt ? failure : { ...failure, receipt };

/** The answer that a call which is no longer running gave, or would give now. */
export function answerOf({ record, input, output = null, headers }: StoredCall): Answer {
  const { id: receipt, ms } = record;
  const key = record.key ?? "";
  const state = stateOf(record);
  if (state === "pending") return approvalRequired(key, receipt, record.expires_at);
  if (!input) return { ...failureOf(pruned(receipt)), ran: state === "ok", receipt };
  if (state === "ok")
    return { ok: true, ran: !record.preview, key, result: output, headers, receipt, ms: ms ?? 0 };
  if (isJsonObject(output) && output.ok === false) return withReceipt(output as Failure, receipt);
  const error =
    state === "expired"
      ? new GrammarError(
          "denied",
          "The call was not approved in time, and did not run.",
          "Make it afresh if it is still wanted.",
        )
      : new GrammarError(
          "unavailable",
          "The server stopped while the call ran.",
          "Check whether it took effect before you make it afresh.",
          { ran: true },
        );
  return { ...failureOf(error), state, receipt };
}
