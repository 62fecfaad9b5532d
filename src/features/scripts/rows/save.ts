import { z } from "zod";
import { oneLine, parseArguments } from "../../../kernel/arguments.js";
import { namesOfActors } from "../../../kernel/authority/names.js";
import { requireConfirmation } from "../../../kernel/caller.js";
import { Change, capability } from "../../../kernel/capability.js";
import { NEW } from "../../../kernel/compare-and-swap.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, objectOr } from "../../../kernel/json.js";
import {
  EXAMPLE_RECEIPT,
  findReceipt,
  isPaused,
  ownReceipt,
  type StoredCall,
  stateOf,
  withPayloads,
} from "../../../kernel/ledger/receipts.js";
import type { Effect } from "../../../kernel/row.js";
import { authorRow } from "../../../kernel/rows/authoring.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { DRAFT_FIELDS, draftWithHash } from "../../../kernel/rows/draft.js";
import { strongest } from "../../../kernel/rows/flows.js";
import { SERVER } from "../../../kernel/rows/row.js";
import { failuresOf } from "../../../kernel/rows/verdict.js";
import { DirectoryWriter } from "../../../kernel/rows/writer.js";
import type { ReceiptRecord } from "../../../kernel/store/schema.js";
import type { Database } from "../../../kernel/store/store.js";
import { blockOfScript, type ScriptRun, unfitInput } from "../block.js";

const MOST_NAMED_ROWS = 5;
const MOST_LOOKED_UP = 100;
/** A key that code spells out, as in `call("KEY")` or `tools.KEY()`. */
const WRITTEN_KEY = /\b(?:call\(\s{0,99}["'`]|tools\.)(\w+)/g;

/** A row that the script called. `denied` counts the calls that its caller was not allowed. */
type Called = {
  key: string;
  effect: Effect;
  provider?: string;
  ontology?: string;
  calls: number;
  denied: number;
};

type Uncalled = Pick<Called, "key" | "effect">;

const sentence = oneLine.min(1).max(1000);

export function scriptSave(directory: Directory) {
  const { db } = directory.store;
  /**
   * @reference row SCRIPT_SAVE
   * Only the owner saves a script: with this row, `grammar script save`, or the form on the receipt's page in the
   * console. The command and the form first show the code, who ran it, the rows that it called, and any that write
   * which it names but did not call. Read them, since the row runs with the access of whoever calls it.
   *
   * | Part of the row | Comes from |
   * |---|---|
   * | Code | The receipt, exactly |
   * | ARGS | Each member of `input`, with its type. One that was `null` is optional, and takes any JSON |
   * | EX | That run's input, which anyone who sees the row can read |
   * | TESTS | The result's type, and the types of up to eight of its fields that the code names. Texts and objects may be absent, and so may numbers and booleans if the code has `null` or `?.` |
   * | `effect` | `read` if the run only read, and the row can then call only rows that read. Otherwise it is the strongest effect of the rows that the script called or names, and the row can call all that its caller can |
   *
   * Saving runs nothing, so the row starts `untested`. Testing one that writes takes `--force`, and really writes. Edit
   * it like any other row, to describe its arguments or tighten its test.
   *
   * A receipt is refused if it failed, paused, is a preview, held a secret or was pruned, or if no test would pass its
   * result, such as nothing or `{"ok": false}`. `input` must be an object of up to 100 members, whose names have only
   * letters, digits, dashes and underscores.
   */
  return capability({
    key: "SCRIPT_SAVE",
    what: "Save a script that worked as a row, with a documentation block and a test.",
    whenToUse:
      "a call of SCRIPT_RUN did a job that will come up again, and you have read its code. Nothing runs.",
    args: {
      receipt: z.string().describe("the receipt of a call of SCRIPT_RUN"),
      key: DRAFT_FIELDS.key.describe("the new row's key"),
      what: sentence.describe("what it does, in one sentence"),
      when_to_use: sentence.optional().describe("when a model should choose it"),
      ontology: DRAFT_FIELDS.ontology.describe("the job; by default, that of the rows that it called"),
      provider: DRAFT_FIELDS.provider.describe("whose system it touches; by default, as those rows"),
      dry_run: z.boolean().default(false).describe("only show the row"),
    },
    example: `${EXAMPLE_RECEIPT}|OPEN_TICKETS|Count the open tickets.`,
    tests: ["the row, who ran the script, and the rows that it called.", "expect row.hash != null"],
    effect: "write",
    ontology: "scripts",
    tier: "deep",
    sensitive: true,
    access: "owner",
    routes: ["POST /api/receipts/:receipt/save"],
    async run({ receipt, key, what, when_to_use, ontology, provider, dry_run }, { caller, offload }) {
      const record = await ownReceipt(db, caller, receipt);
      const run = runOf(await withPayloads(db, record));
      if ((await directory.records([key])).length > 0)
        throw new GrammarError("exists", `The row ${key} already exists.`, "Choose another key.", {
          argument: "key",
        });
      const called = await rowsCalledBy(directory, record);
      const uncalled = await writersUncalled(directory, run.code, called);
      const effect = effectOf(called, uncalled);
      const draft = {
        key,
        type: "fn",
        target: "script",
        content: `${blockOfScript(key, what, when_to_use ?? useOf(called), run)}\n\n${run.code}`,
        effect,
        ontology: ontology ?? agreed(called, "ontology") ?? "general",
        provider: provider ?? agreed(called, "provider") ?? "local",
      };
      const { row, warnings } = await authorRow(
        directory,
        caller,
        parseArguments(draftWithHash, draft, "invalid_row", "The row's "),
      );
      const [failure] = await failuresOf(row, run.result, offload);
      if (failure)
        throw new GrammarError(
          "invalid",
          `The row's test would fail on this very result. ${failure}`,
          "Have the script return what it did or found, run it again, and save that receipt.",
        );
      const report = {
        row: { ...row.definition, hash: row.hash },
        saved: !dry_run,
        actor: record.actor,
        actor_name: (await namesOfActors(db, [record.actor])).get(record.actor),
        called,
        warnings: [
          ...warnings,
          ...called.filter(({ denied }) => denied > 0).map(wasDenied),
          ...uncalled.map((other) => wasNotCalled(other, effect)),
          ...(Object.keys(run.input).length > 0 ? [INPUT_IS_SHOWN] : []),
        ],
      };
      if (dry_run) return report;
      requireConfirmation(caller, `script:${receipt}`, "save a script as a row");
      return new Change(async (transaction) => {
        await (await DirectoryWriter.begin(directory, transaction)).put(row, NEW);
        return report;
      });
    },
  });
}

/** What a receipt says of a script that worked. Any other receipt is refused. */
function runOf({ record, input: recorded, output: result = null }: StoredCall): ScriptRun {
  const refusal = (problem: string, fix: string): GrammarError =>
    new GrammarError("invalid", `${record.id} ${problem}.`, fix);
  const again = "Run the script again, and save that receipt.";
  if (record.key !== "SCRIPT_RUN")
    throw refusal(
      `is a call of ${record.key ?? "no row"}, and not of SCRIPT_RUN`,
      "Find a script's with `grammar receipt list --key SCRIPT_RUN`.",
    );
  if (record.preview)
    throw refusal("is a preview, so the script has not run", "Run it, and save that receipt.");
  if (isPaused(record))
    throw refusal("paused for approval", "Save the receipt of the run that went on to the end.");
  if (record.state !== "ok")
    throw refusal(
      `has the state ${stateOf(record)}, and only a script that worked can be saved`,
      "Save the receipt of a run that ended well.",
    );
  if (!recorded) throw refusal("has been pruned, and its code with it", again);
  if (recorded.truncated) throw refusal("does not hold all of the script", again);
  if (recorded.withheld)
    throw refusal(
      "held a secret, so part of the script or its result was not recorded",
      "Run it without the secret, and save that receipt.",
    );
  const { code, input = {} } = objectOr(recorded.args);
  if (!isJsonObject(input))
    throw unfitInput("is not an object, and a row's arguments have names", 'Give it as {"name": …}');
  return { code: String(code), input, result };
}

/** The calls of a run, of the runs that it started, and of those that paused before it, the earliest first. */
async function callsOf(db: Database, last: ReceiptRecord): Promise<ReceiptRecord[]> {
  const runs = new Map([[last.id, last]]);
  const calls: ReceiptRecord[] = [];
  // A map's iterator also visits what is added on the way.
  for (const { id, repairs } of runs.values()) {
    const earlier = repairs ? await findReceipt(db, repairs) : undefined;
    if (earlier?.key === "SCRIPT_RUN" && isPaused(earlier)) runs.set(earlier.id, earlier);
    for (const call of await db.selectFrom("receipts").selectAll().where("parent", "=", id).execute()) {
      if (call.key === "SCRIPT_RUN") runs.set(call.id, call);
      else calls.push(call);
    }
  }
  return calls.sort((one, other) => one.first_seq - other.first_seq);
}

async function rowsCalledBy({ store, catalog }: Directory, run: ReceiptRecord): Promise<Called[]> {
  const calls = await callsOf(store.db, run);
  const called: Called[] = [];
  for (const key of new Set(calls.flatMap(({ key }) => key ?? []))) {
    const row = await catalog.find(key);
    const own = calls.filter((call) => call.key === key);
    // A key that no row ever answered to did nothing, and must not free a script that only read.
    if (!row && own.every(({ row_hash }) => row_hash === null)) continue;
    // Nothing says what a row that has gone did.
    const { effect = "destructive", provider, ontology } = row?.definition ?? {};
    const denied = own.filter(
      (call) => call.row_hash === null || ["denied", "expired"].includes(stateOf(call)),
    ).length;
    called.push({ key, effect, provider, ontology, calls: own.length, denied });
  }
  return called;
}

/** The rows that do more than read, and that the code names on a path that this run did not take. */
async function writersUncalled(directory: Directory, code: string, called: Called[]): Promise<Uncalled[]> {
  const keys = new Set(Array.from(code.matchAll(WRITTEN_KEY), ([, key = ""]) => key.toUpperCase()));
  for (const { key } of called) keys.delete(key);
  const uncalled: Uncalled[] = [];
  for (const key of [...keys].slice(0, MOST_LOOKED_UP)) {
    const row = await directory.catalog.find(key);
    // One that only calls other rows has the effect of what it is given.
    if (!row || (row.author === SERVER && directory.functionOf(row)?.passesOnReadOnly)) continue;
    const { effect } = row.definition;
    if (effect !== "read") uncalled.push({ key, effect });
  }
  return uncalled;
}

/** A script that was only let read is held to that. Nothing holds any other, so what it tried or names counts too. */
function effectOf(called: Called[], uncalled: Uncalled[]): Effect {
  const onlyRead = called.every(({ effect, calls, denied }) => effect === "read" || denied === calls);
  return onlyRead ? "read" : strongest([...called, ...uncalled].map(({ effect }) => effect));
}

/** The provider `grammar` marks the server's own rows. */
function agreed(called: Called[], axis: "provider" | "ontology"): string | undefined {
  const values = new Set(called.map((row) => row[axis]));
  return values.size === 1 && !values.has("grammar") ? called[0]?.[axis] : undefined;
}

function useOf(called: Called[]): string {
  const keys = called.slice(0, MOST_NAMED_ROWS).map(({ key }) => key);
  return `you want this done in one call${keys.length > 0 ? `, in place of calling ${keys.join(", ")} yourself` : ""}.`;
}

const INPUT_IS_SHOWN = "EX holds this run's input, and whoever can see the row can read it.";

const wasNotCalled = ({ key, effect }: Uncalled, saved: Effect): string =>
  `Its code names ${key} (${effect}), which this run did not call.${saved === "read" ? " That call will be refused, unless you raise the row's effect." : ""}`;

const wasDenied = ({ key }: Called): string =>
  `It tried to call ${key}, and was denied. For a caller who may call that, it can do something else.`;
