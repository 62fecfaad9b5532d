import type { Chore } from "../../kernel/chores.js";
import type { Ledger } from "../../kernel/ledger/ledger.js";
import type { Database } from "../../kernel/store/store.js";
import { secondsFromNow } from "../../util/time.js";
import { HOUR_MS } from "../feature.js";
import { prunePayloads } from "./rows/audit.js";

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

/** The time of the first that `prunePayloads` would take. */
async function oldestPayload(db: Database): Promise<string | undefined> {
  const first = await db
    .selectFrom("payloads")
    .innerJoin("audit", "audit.seq", "payloads.seq")
    .leftJoin("receipts", "receipts.first_seq", "payloads.seq")
    .select("audit.at")
    .where("audit.action", "!=", "prune")
    .where((where) =>
      where.or([
        where("receipts.state", "is", null),
        where("receipts.state", "not in", ["pending", "running"]),
      ]),
    )
    .orderBy("payloads.seq")
    .limit(1)
    .executeTakeFirst();
  return first?.at;
}
