import type { Caller } from "../capability/caller.js";
import { GrammarError, quoted } from "../core/errors.js";
import { type Json, type JsonObject, parseStored } from "../core/json.js";
import type { ReceiptRecord } from "../store/schema.js";
import type { Database } from "../store/store.js";

export type Receipt = JsonObject & { id: string; state: ReceiptRecord["state"]; result: Json };

export function summaryOf({ id, key, actor, state, error, at, ms, parent, seq }: ReceiptRecord): JsonObject {
  return { id, key, actor, state, error, at, ms, parent, seq };
}

/** A whole receipt. For a failed call, `result` is the failure. */
export async function readReceipt(db: Database, caller: Caller, id: string): Promise<Receipt> {
  const record = await db.selectFrom("receipts").selectAll().where("id", "=", id).executeTakeFirst();
  if (!record || (caller.kind !== "owner" && record.actor !== caller.actor)) {
    throw new GrammarError(
      "not_found",
      `You have no receipt ${quoted(id)}.`,
      "Use the id, starting inv_, from one of your own answers.",
    );
  }
  const payloads = await db
    .selectFrom("payloads")
    .selectAll()
    .where("seq", "in", [record.first_seq, record.seq])
    .execute();
  const children = await db
    .selectFrom("receipts")
    .select("id")
    .where("parent", "=", id)
    .orderBy("first_seq")
    .execute();
  const input = payloads.find(({ seq }) => seq === record.first_seq)?.input;
  const output = payloads.find(({ seq }) => seq === record.seq)?.output;
  return {
    ...summaryOf(record),
    id,
    state: record.state,
    row_hash: record.row_hash,
    args: input ? parseStored<JsonObject>(input).args : null,
    result: output ? parseStored(output) : null,
    children: children.map((child) => child.id),
    replay_of: null,
    repairs: null,
    repaired_by: [],
  };
}
