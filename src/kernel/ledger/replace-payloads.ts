import { parseStored } from "../json.js";
import type { ReceiptRecord } from "../store/schema.js";
import type { Ledger, StateChange } from "./ledger.js";

/**
 * Deletes a receipt's payloads, as pruning does, and appends an entry that carries these in their place.
 * The receipt keeps its state, and the chain still verifies.
 */
export function replacePayloads(
  ledger: Ledger,
  { id }: ReceiptRecord,
  payloads: Pick<StateChange, "input" | "output" | "headers">,
): Promise<void> {
  return ledger.store.transaction(async (transaction) => {
    const { db } = transaction;
    // The update takes the receipt's lock, since a pending call may be decided at any moment.
    const call = await db
      .updateTable("receipts")
      .set({ id })
      .where("id", "=", id)
      .returningAll()
      .executeTakeFirstOrThrow();
    const entries = db
      .selectFrom("audit")
      .select("seq")
      .where("seq", ">=", call.first_seq)
      .where("seq", "<=", call.seq)
      .where("receipt", "=", id);
    await db.deleteFrom("payloads").where("seq", "in", entries).execute();
    transaction.eraseDeleted();
    await ledger.recordIn(transaction, [
      {
        call,
        ...payloads,
        state: call.state,
        by: { actor: "server", action: "redact" },
        error: call.error ?? undefined,
        ms: call.ms ?? undefined,
        usage: call.usage === null ? undefined : parseStored(call.usage),
        expiresAt: call.expires_at ?? undefined,
        supersedes: call.seq,
      },
    ]);
  });
}
