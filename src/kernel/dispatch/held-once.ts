import { now } from "../../util/time.js";
import type { Ledger } from "../ledger/ledger.js";
import { findReceipt, stateOf } from "../ledger/receipts.js";
import type { ReceiptRecord } from "../store/schema.js";
import type { Transaction } from "../store/store.js";

/** Ends the transaction that would have recorded a call which is already waiting. */
export class AlreadyHeld extends Error {
  constructor(readonly pending: ReceiptRecord) {
    super("The same call is already waiting.");
  }
}

/**
 * A held call's hash serves as its idempotency key for as long as it waits. It is claimed in the transaction that
 * records the call, so of repeats that arrive together, on any nodes, one is recorded.
 */
export async function claimHold(
  { db }: Transaction,
  { node }: Ledger,
  hash: string,
  receipt: string,
): Promise<void> {
  // On a conflict, the update changes nothing, but takes the claim's lock.
  const claim = await db
    .insertInto("idempotency_keys")
    .values({ hash, request_hash: hash, receipt, node, at: now() })
    .onConflict((conflict) => conflict.column("hash").doUpdateSet({ hash }))
    .returning("receipt")
    .executeTakeFirstOrThrow();
  if (claim.receipt === receipt) return;
  const earlier = await findReceipt(db, claim.receipt);
  if (earlier && stateOf(earlier) === "pending") throw new AlreadyHeld(earlier);
  await db
    .updateTable("idempotency_keys")
    .set({ receipt, node, at: now() })
    .where("hash", "=", hash)
    .execute();
}
