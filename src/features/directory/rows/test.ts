import { z } from "zod";
import { errorOf } from "../../../kernel/answer.js";
import { callArguments } from "../../../kernel/arguments.js";
import { outOfScope } from "../../../kernel/caller.js";
import { Change, capability } from "../../../kernel/capability.js";
import { type ErrorCode, GrammarError } from "../../../kernel/errors.js";
import { stringifyJson } from "../../../kernel/json.js";
import { findReceipt, withPayloads } from "../../../kernel/ledger/receipts.js";
import { MAX_TIMEOUT_MS, type TestState } from "../../../kernel/row.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { rowKey } from "../../../kernel/rows/draft.js";
import { failuresOf } from "../../../kernel/rows/verdict.js";
import { DirectoryWriter } from "../../../kernel/rows/writer.js";
import { exampleOf } from "../../../kernel/syntax/doc-block.js";
import { now } from "../../../util/time.js";

const LAST_RESPONSE_CHARS = 20_000;

/** Refusals that say something about the tester, and nothing about the row. */
const CALLER_ERRORS: ErrorCode[] = [
  "disabled",
  "rate_limited",
  "revoked",
  "token_exhausted",
  "token_expired",
];

type TestResult = {
  key: string;
  test_state: TestState;
  tested_at: string | null;
  test_receipt: string | null;
  /** Why it is not green. */
  failures: string[];
  /** The vault names whose absence kept it from running. */
  needs?: string[];
};

export function directoryTest(directory: Directory) {
  /**
   * @reference row DIR_TEST
   * A row is green when the call succeeds, returns something and meets every `expect` [check](formats.md#checks). A
   * body with `error`, `errors`, `ok: false`, `success: false` or `status: "error"` is red, as is `[]` or `{}` with no
   * check. A change to anything but `ontology`, `provider`, `tier` or `enabled` resets the state. While a row's
   * `needs` lists missing vault names, its steps' and model's included, it shows as `untested` and nothing runs.
   */
  return capability({
    key: "DIR_TEST",
    what: "Run a row's example and record whether it is green or red.",
    whenToUse: "you have written or changed a row, or doubt that it works. Nothing else sets test_state.",
    args: {
      key: rowKey,
      args: callArguments.optional().describe("arguments to use in place of EX"),
      force: z
        .boolean()
        .default(false)
        .describe("needed for a row that is not read-only, since it really runs"),
    },
    example: "ECHO",
    tests: ["the state, and the reasons when it is red.", "expect test_state != null"],
    effect: "write",
    ontology: "directory",
    reachesOutside: true,
    forwards: true,
    timeoutMs: MAX_TIMEOUT_MS,
    routes: ["POST /api/directory/:key/test"],
    largeBody: true,
    async run({ key, args, force }, { caller, call, offload }) {
      const row = await directory.require(key, caller);
      if (!caller.mayCall(row.definition)) throw outOfScope(key);
      if (!caller.mayCallUnasked(row.definition)) {
        throw new GrammarError(
          "scope_mismatch",
          `Your token needs approval for ${key}, so it cannot test it.`,
          "Ask the owner to test it.",
        );
      }
      const example = exampleOf(row.block);
      if (row.definition.effect !== "read" && !force) {
        throw new GrammarError(
          "bad_arguments",
          `The effect of ${key} is ${row.definition.effect}, and a test really runs it.`,
          "Send force: true if that is what you want.",
          { argument: "force" },
        );
      }
      if (!args && !example && row.definition.input_schema.required?.length) {
        throw new GrammarError(
          "bad_arguments",
          `${key} has no EX to run.`,
          "Send args, or add an EX line to the row.",
          { argument: "args" },
        );
      }
      const lacking = async (): Promise<string[]> => (await directory.needsOf(row, caller)).of(key);
      const needs = await lacking();
      if (needs.length > 0) return notTested(key, needs);
      const answer = await call(args ? { key, args } : { key, body: example?.body ?? "" });
      if (
        !answer.ok &&
        (CALLER_ERRORS.includes(answer.error) || (args && answer.error === "bad_arguments"))
      ) {
        throw errorOf(answer);
      }
      // A login can end in this very call, and a secret be deleted during it.
      const lost = answer.ok ? [] : await lacking();
      if (lost.length > 0) return notTested(key, lost);
      const failures = answer.ok
        ? await failuresOf(row, answer.result, offload)
        : [`The call failed with ${answer.error}: ${answer.message} ${answer.fix}`];
      // The answer may hold a secret, and its receipt does not.
      const record = await findReceipt(directory.store.db, answer.receipt ?? "");
      const response = stringifyJson(
        (record && (await withPayloads(directory.store.db, record)).output) ?? null,
      );
      const outcome = {
        test_state: failures.length === 0 ? ("green" as const) : ("red" as const),
        tested_at: now(),
        test_receipt: answer.receipt ?? null,
      };
      const last_response =
        response.length > LAST_RESPONSE_CHARS
          ? stringifyJson(`${response.slice(0, LAST_RESPONSE_CHARS)}…`)
          : response;
      return new Change<TestResult>(async (transaction) => {
        const writer = await DirectoryWriter.begin(directory, transaction);
        if (await writer.recordTest(row, { ...outcome, last_response })) return { key, ...outcome, failures };
        throw new GrammarError("STALE", `${key} was changed while it was being tested.`, "Test it again.", {
          ran: true,
        });
      });
    },
  });
}

/** The row is not at fault, so the outcome of its last test is left as it is. */
function notTested(key: string, needs: string[]): TestResult {
  const reason = `It was not tested: the vault has no ${needs.join(" or ")}. Ask the owner to run grammar vault set, or grammar login for a login.`;
  return { key, test_state: "untested", needs, tested_at: null, test_receipt: null, failures: [reason] };
}
