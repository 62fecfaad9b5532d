import { type RawBuilder, sql } from "kysely";
import { bytesOf } from "../store/queries.js";
import type { Database } from "../store/store.js";

/** A Worker has 128 MB for all of its requests, and one payload may be megabytes long. */
const BYTES_READ_TOGETHER = 4 * 1024 * 1024;

export const payloadBytes = (db: Database): RawBuilder<number> =>
  sql`${bytesOf(db, "input")} + ${bytesOf(db, "output")}`;

/** The first items that have no more than `maximum` bytes together, and at least one. */
export function firstWithin<Item extends { bytes: number }>(items: Item[], maximum: number): Item[] {
  let total = 0;
  const overflow = items.findIndex(({ bytes }) => {
    total += bytes;
    return total > maximum;
  });
  return overflow === -1 ? items : items.slice(0, Math.max(1, overflow));
}

/** Of these entries, in order, the first ones whose payloads can be read together. */
export async function readableTogether(db: Database, seqs: number[]): Promise<number[]> {
  const sizes = await db
    .selectFrom("payloads")
    .select(["seq", payloadBytes(db).as("bytes")])
    .where("seq", "in", [0, ...seqs])
    .orderBy("seq")
    .execute();
  const leftOut = sizes[firstWithin(sizes, BYTES_READ_TOGETHER).length];
  return leftOut ? seqs.filter((seq) => seq < leftOut.seq) : seqs;
}
