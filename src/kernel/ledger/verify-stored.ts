import { sleep } from "../../util/time.js";
import type { Database } from "../store/store.js";
import { GENESIS, readHead } from "./chain.js";
import { ChainVerifier, type Fault } from "./verify.js";

/** A payload may be megabytes long. */
const STEP = 50;

export type StoredVerdict = {
  from: number;
  through: number;
  payloads: number;
  head_hash: string;
  fault: Fault | null;
};

/** Checks the chain's latest entries and their payloads. The hash of the entry before them is taken on trust. */
export async function verifyLatest(db: Database, last: number, signal: AbortSignal): Promise<StoredVerdict> {
  const head = await readHead(db);
  const before = db.selectFrom("audit").where("seq", "<=", head.seq - last);
  const start =
    (await before.select(["seq", "hash"]).orderBy("seq", "desc").limit(1).executeTakeFirst()) ?? GENESIS;
  const verifier = new ChainVerifier(head, start);
  for (let after = start.seq, holds = true; holds && after < head.seq; after += STEP) {
    signal.throwIfAborted();
    const stretchOf = (table: "audit" | "payloads") =>
      db
        .selectFrom(table)
        .selectAll()
        .where("seq", ">", after)
        .where("seq", "<=", Math.min(after + STEP, head.seq))
        .execute();
    // The sort is stable, so each payload follows its entry.
    const lines = [...(await stretchOf("audit")), ...(await stretchOf("payloads"))];
    holds = lines.sort((first, second) => first.seq - second.seq).every((line) => verifier.add(line));
    await sleep(0);
  }
  const { entries, payloads, fault = null } = verifier.finish();
  return { from: start.seq + 1, through: entries, payloads, head_hash: head.hash, fault };
}
