import { errorOf, type Failure } from "../../kernel/answer.js";
import { GrammarError } from "../../kernel/errors.js";
import type { ScriptCall, ScriptEnd } from "../../kernel/host/scripts.js";
import type { JsonObject } from "../../kernel/json.js";
import type { History, MadeCall } from "./paused.js";

const LISTED_CALLS = 20;

const atLine = (line: number | undefined): string => (line === undefined ? "" : ` at line ${line}`);

export const thrown = ({
  message,
  fix = "Correct the script.",
  line,
  column,
}: ScriptEnd & { kind: "threw" }): GrammarError =>
  new GrammarError("invalid", `The script failed${atLine(line)}: ${message}`, fix, {
    line,
    column,
  });

/** A call's failure that the script did not catch. */
export function failedCall({ receipt, ...failure }: Failure, { key, line }: ScriptCall): GrammarError {
  const { code, message, fix, details } = errorOf(failure as Failure);
  return new GrammarError(code, `The call of ${key}${atLine(line)} failed. ${message}`, fix, {
    ...details,
    step: key,
    step_receipt: receipt,
    line,
    column: undefined,
    script_receipt: undefined,
  });
}

/** Its `receipt` is the held call's, as in any answer that waits, so that is what is waited for and approved. */
export function paused(held: Failure, { key, line }: ScriptCall, script: string): GrammarError {
  const { receipt, expires_at } = held;
  return new GrammarError(
    "approval_required",
    `The script has paused${atLine(line)}: ${key} is waiting for the owner's approval.`,
    `Say that it is waiting, and wait with RECEIPT_WAIT ${receipt}. Then send this call again, unchanged: the script goes on from there, and repeats nothing. Do not try another way.`,
    { receipt, state: "pending", expires_at, script_receipt: script, step: key, step_receipt: receipt, line },
  );
}

/** Adds the calls that the script has made. A long list has one entry for each key and state, with its last receipt. */
export function withCalls(error: GrammarError, history: History, details: JsonObject): GrammarError {
  const made = history.calls.filter((call) => !!call);
  const groups = new Map<string, Pick<MadeCall, "key" | "state" | "receipt"> & { count?: number }>();
  for (const [index, { key, state, receipt }] of made.entries()) {
    const name = made.length > LISTED_CALLS ? `${key} ${state}` : String(index);
    const earlier = groups.get(name);
    groups.set(name, { key, state, receipt, count: earlier && (earlier.count ?? 1) + 1 });
  }
  const mayRepeat = !error.details.script_receipt && made.some(({ state }) => state !== "refused");
  const warning = mayRepeat
    ? " The script's earlier calls are in calls: repeat none that changed something."
    : "";
  return new GrammarError(error.code, error.message, error.fix + warning, {
    ...error.details,
    ...details,
    calls: [...groups.values()],
  });
}
