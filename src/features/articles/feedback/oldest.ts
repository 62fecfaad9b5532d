import { type SelectQueryBuilder, sql } from "kysely";
import { bytesOf } from "../../../kernel/store/queries.js";
import type { Schema } from "../../../kernel/store/schema.js";
import type { Database } from "../../../kernel/store/store.js";

const BYTES_ON_PAGE = 500_000;
/** What an item counts for beside its text, which bounds their number. */
const BYTES_FOR_ITEM = 1000;

/**
 * As many items as fit on one page, and how many each block has in all. Every block gets its oldest, and then they
 * take turns, so that one block's thousand comments hide no other's.
 */
export async function oldestOfEach(
  db: Database,
  said: SelectQueryBuilder<Schema, "block_feedback", object>,
  blockIds: string[],
): Promise<{ ids: string[]; counts: Map<string, number> }> {
  if (blockIds.length === 0) return { ids: [], counts: new Map() };
  const ranked = said
    .where("block_id", "in", blockIds)
    .select([
      "id",
      "block_id",
      "seq",
      sql<number>`row_number() over (partition by block_id order by seq)`.as("place"),
      sql<number>`count(*) over (partition by block_id)`.as("total"),
      sql<number>`${bytesOf(db, "body")} + ${bytesOf(db, "payload")}`.as("bytes"),
    ]);
  const items = await db
    .selectFrom(ranked.as("ranked"))
    .selectAll()
    .orderBy("place")
    .orderBy("seq")
    .limit(blockIds.length + BYTES_ON_PAGE / BYTES_FOR_ITEM)
    .execute();
  let used = 0;
  const shown = items.filter(({ place, bytes }) => {
    used += bytes + BYTES_FOR_ITEM;
    return place === 1 || used <= BYTES_ON_PAGE;
  });
  return {
    ids: shown.map(({ id }) => id),
    counts: new Map(items.map(({ block_id, total }) => [block_id, total])),
  };
}
