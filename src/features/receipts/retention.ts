import type { Chore } from "../../kernel/chores.js";
import type { Ledger } from "../../kernel/ledger/ledger.js";
import { firstWithin, payloadBytes } from "../../kernel/ledger/payloads.js";
import { readSetting, writeSetting } from "../../kernel/store/queries.js";
import type { Database } from "../../kernel/store/store.js";
import { secondsFromNow } from "../../util/time.js";
import { HOUR_MS } from "../feature.js";

const PRUNED_PER_COMMIT = 1000;
/** Erasing a payload writes as much again to the database's log, for which a full disk has little room. */
const PRUNED_BYTES_PER_COMMIT = 2 * 1024 * 1024;
/** Up to this entry only the notes of pruning have payloads. There is one an hour, and none is read again. */
const PRUNED_THROUGH = "pruned through";
const UNENDED = ["pending", "running"] as const;

/** Prunes what is older than `--retain-days`. Each time leaves a note on the chain, so it is done by the hour. */
export function pruning(ledger: Ledger, retainDays: number): Chore {
  const retainMs = retainDays * 24 * HOUR_MS;
  let oldest: string | undefined;
  return {
    everyMs: HOUR_MS,
    waitsUntilDue: true,
    async run() {
      oldest = undefined;
      await prunePayloads(ledger, secondsFromNow(-retainMs / 1000));
    },
    async dueAt() {
      oldest ??= await oldestPayload(ledger.store.db);
      return oldest ? (Math.floor((Date.parse(oldest) + retainMs) / HOUR_MS) + 1) * HOUR_MS : undefined;
    },
  };
}

const prunedThrough = async (db: Database): Promise<number> =>
  Number((await readSetting(db, PRUNED_THROUGH)) ?? 0);

/** Oldest first. Pruning a note about pruning would only make another, so those are left out. */
const payloadsAfter = (db: Database, seq: number) =>
  db
    .selectFrom("payloads")
    .innerJoin("audit", "audit.seq", "payloads.seq")
    .leftJoin("receipts", "receipts.first_seq", "payloads.seq")
    .where("payloads.seq", ">", seq)
    .where("audit.action", "!=", "prune")
    .orderBy("payloads.seq");

/** The time of the first that `prunePayloads` would take. */
async function oldestPayload(db: Database): Promise<string | undefined> {
  const first = await payloadsAfter(db, await prunedThrough(db))
    .select("audit.at")
    .where((where) =>
      where.or([where("receipts.state", "is", null), where("receipts.state", "not in", UNENDED)]),
    )
    .limit(1)
    .executeTakeFirst();
  return first?.at;
}

/**
 * Deletes the payloads of entries made before a time, a few in each commit, and says how many. The entries
 * stay, so the chain still verifies. Calls that have not ended keep their arguments.
 */
export async function prunePayloads(ledger: Ledger, before: string): Promise<number> {
  const { store } = ledger;
  let pruned = 0;
  let firstKept = Number.POSITIVE_INFINITY;
  for (let after = await prunedThrough(store.db); ; ) {
    const oldest = await payloadsAfter(store.db, after)
      .select(["payloads.seq", "audit.at", "receipts.state", payloadBytes(store.db).as("bytes")])
      .limit(PRUNED_PER_COMMIT)
      .execute();
    const batch = firstWithin(oldest, PRUNED_BYTES_PER_COMMIT);
    const old = batch.filter(({ at }) => at < before);
    const seqs = old.filter(({ state }) => !UNENDED.some((each) => each === state)).map(({ seq }) => seq);
    firstKept = Math.min(firstKept, batch.find(({ seq }) => !seqs.includes(seq))?.seq ?? firstKept);
    const through = seqs.at(-1);
    if (through !== undefined) {
      await store.transaction(async (transaction) => {
        transaction.eraseDeleted();
        await transaction.db.deleteFrom("payloads").where("seq", "in", seqs).execute();
        await writeSetting(transaction.db, PRUNED_THROUGH, String(Math.min(through, firstKept - 1)));
        await ledger.noteIn(transaction, [
          { action: "prune", details: { before, payloads: seqs.length, through } },
        ]);
      });
    }
    pruned += seqs.length;
    if (old.length === 0 || old.length < batch.length) return pruned;
    after = batch.at(-1)?.seq ?? after;
  }
}
