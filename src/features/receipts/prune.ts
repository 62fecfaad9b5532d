import type { Ledger } from "../../kernel/ledger/ledger.js";

const STEP = 1000;

/**
 * Deletes the payloads of entries made before a time, a few in each commit, and says how many. The entries
 * stay, so the chain still verifies. Calls that have not ended keep their arguments.
 */
export async function prunePayloads(ledger: Ledger, before: string): Promise<number> {
  const { store } = ledger;
  let pruned = 0;
  for (let after = 0; ; ) {
    const oldest = await store.db
      .selectFrom("payloads")
      .innerJoin("audit", "audit.seq", "payloads.seq")
      .leftJoin("receipts", "receipts.first_seq", "payloads.seq")
      .select(["payloads.seq", "audit.at", "audit.action", "receipts.state"])
      .where("payloads.seq", ">", after)
      .orderBy("payloads.seq")
      .limit(STEP)
      .execute();
    const old = oldest.filter(({ at }) => at < before);
    // Pruning a note about pruning would only make another.
    const seqs = old
      .filter(({ state, action }) => state !== "pending" && state !== "running" && action !== "prune")
      .map(({ seq }) => seq);
    if (seqs.length > 0) {
      await store.transaction(async (transaction) => {
        await transaction.db.deleteFrom("payloads").where("seq", "in", seqs).execute();
        transaction.eraseDeleted();
        await ledger.noteIn(transaction, [
          { action: "prune", details: { before, payloads: seqs.length, through: seqs.at(-1) } },
        ]);
      });
    }
    pruned += seqs.length;
    if (old.length < STEP) return pruned;
    after = oldest.at(-1)?.seq ?? after;
  }
}
