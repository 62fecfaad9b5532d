import { now } from "../../util/time.js";
import type { Caller } from "../caller.js";
import { GrammarError, quoted } from "../errors.js";
import { type Json, type JsonObject, parseStored } from "../json.js";
import type { ReceiptRecord } from "../store/schema.js";
import type { Database } from "../store/store.js";
import type { CallInput } from "./ledger.js";

/**
 * @reference format Receipts
 * Every call by a known caller gets a receipt, even if it is refused, except for plain REST reads. No answer leaves
 * before its receipt is on disk. A call through `DISPATCH` has only the called row's receipt.
 * `GET /api/dispatch?receipt=ID` is another address for `RECEIPT_GET`.
 *
 * A change to stored state commits in the same transaction as its receipt.
 *
 * | `state` | Meaning |
 * |---|---|
 * | `pending`, `expired` | It waits for approval, or was not approved in time |
 * | `running` | It may change something outside, or spends a use, so it was recorded before it started |
 * | `ok`, `failed` | It ended. For a failed call, `result` is the failure |
 * | `denied` | The caller was not allowed to make it, or approval was refused |
 * | `interrupted` | Its server died, or lost the database or its machine. It may have taken effect |
 *
 * | Field | Meaning |
 * |---|---|
 * | `headers` | An `http` row's response headers |
 * | `preview` | It was made with `shape`. It is no evidence for a task, and replays as a preview |
 * | `refused` | A `WORK_SUBMIT` whose work did not pass. Its state is `ok` |
 * | `paused` | A script that stopped for approval. Its state is `failed`, but statistics do not count it as a failure |
 * | `changed` | The row that has changed while it was pending |
 * | `truncated` | It did not run, so only 8 KB of its arguments and of its failure are kept. Long fields read `[N bytes not recorded]` |
 * | `withheld` | Secrets in it read `[not recorded]` |
 * | `pruned` | Its arguments and result have been deleted |
 * | `repairs` | The earlier receipt that the dispatch named as `repairs`, to say that it mends that call |
 * | `replayed_by`, `repaired_by`, `linked_states` | Later replays and repairs, and each linked receipt's state. Look here before repeating a failed write |
 *
 * These are withheld: tokens and owner keys; what a row declares secret, from every receipt of the same request; the
 * whole of any value that a flow passes to or from a secret argument; possible credentials in a refused, skipped or
 * previewed row or import; and the arguments of a call to an unknown key. Where `DISPATCH` or an agent picks the row, a
 * value may be recorded before it proves secret. It is deleted before that row runs.
 */

/** A receipt with its payloads, which are missing once pruned. For a failed call, `output` is the failure. */
export interface StoredCall {
  record: ReceiptRecord;
  input?: CallInput;
  output?: Json;
  headers?: JsonObject;
}

export const EXAMPLE_RECEIPT = "inv_0mjk2f9qz5d41402abc4b2a76b971";

export const noSuchReceipt = (id: string): GrammarError =>
  new GrammarError(
    "not_found",
    `You have no receipt ${quoted(id)}.`,
    "Use the id, starting inv_, from one of your own answers.",
  );

export function findReceipt(db: Database, id: string): Promise<ReceiptRecord | undefined> {
  return db.selectFrom("receipts").selectAll().where("id", "=", id).executeTakeFirst();
}

/** A receipt is the owner's to read, and its maker's. To anyone else it does not exist. */
export const isReaderOf = (caller: Caller, { actor, lent_by }: ReceiptRecord): boolean =>
  caller.kind === "owner" || (caller.kind === "token" && actor === caller.actor && lent_by === null);

/** Of a step that ran under its call on someone else's authority, a token sees only the outcome. */
export async function seesOutcomeOf(db: Database, caller: Caller, record: ReceiptRecord): Promise<boolean> {
  if (caller.kind === "owner" || record.actor === caller.actor) return true;
  const parent = record.parent ? await findReceipt(db, record.parent) : undefined;
  return parent !== undefined && isReaderOf(caller, parent);
}

export async function ownReceipt(db: Database, caller: Caller, id: string): Promise<ReceiptRecord> {
  const record = await findReceipt(db, id);
  if (record && isReaderOf(caller, record)) return record;
  throw noSuchReceipt(id);
}

export async function withPayloads(db: Database, record: ReceiptRecord): Promise<StoredCall> {
  const payloads = await db
    .selectFrom("payloads")
    .selectAll()
    .where("seq", "in", [record.first_seq, record.seq])
    .execute();
  const [first, last] = [record.first_seq, record.seq].map((at) => payloads.find(({ seq }) => seq === at));
  const { headers, ...latest } = parseStored<Partial<CallInput> & { headers?: JsonObject }>(
    last?.input ?? "{}",
  );
  return {
    record,
    input:
      "args" in latest
        ? (latest as CallInput)
        : first?.input
          ? parseStored<CallInput>(first.input)
          : undefined,
    output: last?.output ? parseStored(last.output) : undefined,
    headers,
  };
}

/** A pending call is over from the moment that it lapses, though its entry follows a little later. */
export const stateOf = ({ state, expires_at }: ReceiptRecord): ReceiptRecord["state"] =>
  state === "pending" && expires_at !== null && expires_at <= now() ? "expired" : state;

/** What a paused script's record has as its `error`. Callers see `approval_required`, as for a flow that has failed for good. */
export const PAUSED = "paused";

export const isPaused = ({ error }: Pick<ReceiptRecord, "error">): boolean => error === PAUSED;

export const pruned = (id: string): GrammarError =>
  new GrammarError(
    "not_found",
    `The arguments and result of ${id} have been pruned.`,
    "Make the call afresh.",
  );
