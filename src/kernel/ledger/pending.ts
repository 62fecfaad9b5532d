import { now } from "../../util/time.js";
import { earliest } from "../chores.js";
import { GrammarError } from "../errors.js";
import type { Database } from "../store/store.js";
import type { Ledger } from "./ledger.js";
import { findReceipt, stateOf } from "./receipts.js";

/** Takes a pending call for one decision. Of all who try at once, one succeeds; it must then record the new state. */
export async function claimPending(db: Database, id: string): Promise<void> {
  const claimed = await db
    .updateTable("receipts")
    .set({ expires_at: null })
    .where("id", "=", id)
    .where("expires_at", ">", now())
    .returning("id")
    .executeTakeFirst();
  if (!claimed) {
    const record = await findReceipt(db, id);
    throw new NotPending(id, record ? stateOf(record) : "unknown");
  }
}

export class NotPending extends GrammarError {
  constructor(id: string, state: string) {
    super(
      "invalid",
      `${id} is not waiting for approval: its state is ${state}.`,
      "Read its receipt for the outcome.",
      { state },
    );
  }
}

export async function expirePending(ledger: Ledger): Promise<void> {
  const { store } = ledger;
  if (
    !(await store.db
      .selectFrom("receipts")
      .select("id")
      .where("expires_at", "<=", now())
      .limit(1)
      .executeTakeFirst())
  )
    return;
  await store.transaction(async (transaction) => {
    const lapsed = await transaction.db
      .updateTable("receipts")
      .set({ expires_at: null })
      .where("expires_at", "<=", now())
      .returningAll()
      .execute();
    await ledger.recordIn(
      transaction,
      lapsed.map((call) => ({ call, state: "expired", by: { actor: "server", action: "expire" } })),
    );
  });
}

export async function nextExpiry(db: Database): Promise<number | undefined> {
  const held = db.selectFrom("receipts").select("expires_at").where("expires_at", "is not", null);
  return earliest([(await held.orderBy("expires_at").limit(1).executeTakeFirst())?.expires_at]);
}
