// Reads pages and totals of receipts without holding up other requests, however many receipts there are.
import type { SelectQueryBuilder } from "kysely";
import type { ReceiptRecord, Schema } from "../../kernel/store/schema.js";
import type { Database } from "../../kernel/store/store.js";
import { nextTurn } from "../../util/time.js";

const FEW_RECEIPTS = 2000;
/** Finding where a stretch ends reads all of it, and most pages need only the first. */
const STRETCH = { first: 250, most: 10_000 };

export type Matching = SelectQueryBuilder<Schema, "receipts", object>;
export type Page = { records: ReceiptRecord[]; next: number | null };

/** `walked` holds all that match, in an index by sequence. Without it, one query is cheap enough. */
export type Filter = { matching: Matching; walked?: Matching };

/** The filter in stretches of its index, newest first. Other requests are served between them. */
async function* stretchesOf({ matching, walked }: Filter, cursor?: number): AsyncGenerator<Matching> {
  for (let top = cursor, length = STRETCH.first; ; await nextTurn()) {
    const upToTop = (query: Matching) => (top === undefined ? query : query.where("first_seq", "<=", top));
    const next =
      walked &&
      (await upToTop(walked)
        .select("first_seq")
        .orderBy("first_seq", "desc")
        .limit(1)
        .offset(length)
        .executeTakeFirst());
    yield next ? upToTop(matching).where("first_seq", ">", next.first_seq) : upToTop(matching);
    if (!next) return;
    top = next.first_seq;
    length = Math.min(4 * length, STRETCH.most);
  }
}

export async function newestFirst(filter: Filter, cursor: number | undefined, limit: number): Promise<Page> {
  const records: ReceiptRecord[] = [];
  for await (const stretch of stretchesOf(filter, cursor)) {
    const wanted = limit + 1 - records.length;
    records.push(...(await stretch.selectAll().orderBy("first_seq", "desc").limit(wanted).execute()));
    if (records.length > limit) break;
  }
  return { records: records.slice(0, limit), next: records[limit]?.first_seq ?? null };
}

export function newerThan(filter: Filter, seq: number | undefined): Filter {
  if (seq === undefined) return filter;
  const { matching, walked } = filter;
  return { matching: matching.where("first_seq", ">", seq), walked: walked?.where("first_seq", ">", seq) };
}

export async function totalOf(filter: Filter, through?: number): Promise<number> {
  let total = 0;
  for await (const stretch of stretchesOf(filter, through))
    total += (await stretch.select(({ fn }) => fn.countAll<number>().as("found")).executeTakeFirstOrThrow())
      .found;
  return total;
}

/** A walk by sequence would first pass over every receipt since `until`, so this one goes by the index of times. */
export async function latestFirst(
  db: Database,
  matching: Matching,
  cursor: number | undefined,
  limit: number,
): Promise<Page> {
  const start =
    cursor === undefined
      ? undefined
      : await db
          .selectFrom("receipts")
          .select(["at", "first_seq"])
          .where("first_seq", "<=", cursor)
          .orderBy("first_seq", "desc")
          .limit(1)
          .executeTakeFirst();
  if (cursor !== undefined && !start) return { records: [], next: null };
  const from = start
    ? matching
        .where("at", "<=", start.at)
        .where((row) => row.or([row("at", "<", start.at), row("first_seq", "<=", start.first_seq)]))
    : matching;
  const records = await from
    .selectAll()
    .orderBy("at", "desc")
    .orderBy("first_seq", "desc")
    .limit(limit + 1)
    .execute();
  return { records: records.slice(0, limit), next: records[limit]?.first_seq ?? null };
}

/** When few receipts are that recent, a walk from the newest must be told where to stop, or it reads them all. */
export async function notBefore(db: Database, matching: Matching, since: string): Promise<Matching> {
  const recent = db.selectFrom("receipts").select("first_seq").where("at", ">=", since).limit(FEW_RECEIPTS);
  const { found, first } = await db
    .selectFrom(recent.as("recent"))
    .select(({ fn }) => [fn.countAll<number>().as("found"), fn.min<number | null>("first_seq").as("first")])
    .executeTakeFirstOrThrow();
  const timely = matching.where("at", ">=", since);
  if (first === null) return timely.where("first_seq", "<", 0);
  return found < FEW_RECEIPTS ? timely.where("first_seq", ">=", first) : timely;
}
