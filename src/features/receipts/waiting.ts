import { labelOfToken } from "../../kernel/authority/names.js";
import { withAncestors } from "../../kernel/authority/tokens.js";
import type { Database } from "../../kernel/store/store.js";
import { MOST_WAITING, type WaitingSource } from "../../kernel/waiting.js";
import { now } from "../../util/time.js";

export const heldCalls = (db: Database): WaitingSource => ({
  kind: "calls",
  path: "receipts?state=pending",
  noticeSeconds: 60,
  async list() {
    const calls = await db
      .selectFrom("receipts")
      .select(["id", "key", "actor"])
      .where("expires_at", ">", now())
      .orderBy("expires_at", "desc")
      .limit(MOST_WAITING)
      .execute();
    if (calls.length === 0) return [];
    const records = await db
      .selectFrom("tokens")
      .selectAll()
      .where(
        "id",
        "in",
        calls.map(({ actor }) => actor),
      )
      .execute();
    // Only the first token of a chain was named by the owner.
    const askers = new Map(
      (await withAncestors(db, records)).map(({ record, chain: [root = record] }) => [
        record.id,
        `${root.id === record.id ? "" : "A token minted by "}${labelOfToken(root)}`,
      ]),
    );
    return calls.map(({ id, key, actor }) => ({
      id,
      text: `${askers.get(actor) ?? actor} is waiting for your approval to call ${key}.`,
      path: `receipts/${id}`,
    }));
  },
});
