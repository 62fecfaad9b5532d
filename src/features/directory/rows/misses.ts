import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { isJsonObject } from "../../../kernel/json.js";
import { withPayloads } from "../../../kernel/ledger/receipts.js";
import type { ReceiptRecord } from "../../../kernel/store/schema.js";
import type { Database } from "../../../kernel/store/store.js";
import { nextTurn, secondsFromNow } from "../../../util/time.js";

export const directoryMisses = (db: Database) =>
  /**
   * @reference row DIR_MISSES
   * It gives the most frequent first, with who asked and what was offered, ignoring letter case and spacing. `grammar
   * search --missed` and **Missed searches** on the console's directory page show the same list. To mend a miss, put
   * the searcher's words in the right row's WHEN_TO_USE. The list is read from the latest 1,000 receipts of
   * `DIR_SEARCH`, so it lacks `grammar search`, `GET /api/directory/search`, searches with no credential, and pruned
   * payloads. A result counts as used if the same token calls it within 10 minutes and 500 receipts, even
   * unsuccessfully. A plain REST read does not count, and agents that share a token are one caller.
   */
  capability({
    key: "DIR_MISSES",
    what: "List the missed searches: those that were empty, or whose caller used none of the results.",
    whenToUse: "you want to learn which rows lack a good WHEN_TO_USE.",
    args: {
      days: z.int().min(1).max(3650).default(30).describe("how far back"),
      limit: z.int().min(1).max(1000).default(50).describe("how many queries"),
      wait: z
        .int()
        .min(0)
        .max(600)
        .default(60)
        .describe("seconds that a caller has before its search is judged"),
    },
    example: "7",
    tests: ["the queries, most frequent first.", "expect type(misses) == 'array'"],
    effect: "read",
    ontology: "directory",
    sensitive: true,
    routes: ["GET /api/directory/search/misses"],
    run: (period, { signal }) => findMisses(db, period, signal),
  });

const SEARCH = "DIR_SEARCH";
const MOST_SEARCHES = 1000;
/** A call follows from a search if it comes within this time, and this many of the caller's receipts. */
const FOLLOW_MS = 10 * 60 * 1000;
const FOLLOW_RECEIPTS = 500;
const MOST_LISTED = 10;

export type Miss = {
  query: string;
  count: number;
  /** How many of them found nothing. The others found rows, and none was called. */
  empty: number;
  actors: string[];
  offered: string[];
  last_at: string;
  /** The latest of them. */
  receipt: string;
};

export type Misses = { searches: number; total: number; misses: Miss[] };

type Period = { days: number; wait: number; limit: number };

/** Reads the latest searches from their receipts, so that searching itself does no bookkeeping. Most frequent first. */
async function findMisses(db: Database, { days, wait, limit }: Period, signal: AbortSignal): Promise<Misses> {
  const [since, settled] = [secondsFromNow(-days * 24 * 60 * 60), secondsFromNow(-wait)];
  const latest = await db
    .selectFrom("receipts")
    .selectAll()
    .where("key", "=", SEARCH)
    .orderBy("first_seq", "desc")
    .limit(MOST_SEARCHES)
    .execute();
  const groups = new Map<string, Miss>();
  let searches = 0;
  for (const record of latest.filter(({ state, at }) => state === "ok" && at >= since)) {
    await nextTurn();
    signal.throwIfAborted();
    const search = await searchOf(db, record);
    if (!search) continue;
    searches++;
    const { query, offered } = search;
    if (offered.length > 0 && (record.at > settled || (await ledToCall(db, record, offered)))) continue;
    const miss = groups.get(query) ?? {
      query,
      count: 0,
      empty: 0,
      actors: [],
      offered: [],
      last_at: record.at,
      receipt: record.id,
    };
    groups.set(query, miss);
    miss.count++;
    if (offered.length === 0) miss.empty++;
    miss.actors = joined(miss.actors, [record.actor]);
    miss.offered = joined(miss.offered, offered);
  }
  const misses = [...groups.values()].sort((first, second) => second.count - first.count);
  return { searches, total: misses.length, misses: misses.slice(0, limit) };
}

const joined = (some: string[], more: string[]): string[] =>
  [...new Set([...some, ...more])].slice(0, MOST_LISTED);

/** The query and results of a search. Undefined for a dry run, or once the payloads are pruned. */
async function searchOf(
  db: Database,
  record: ReceiptRecord,
): Promise<{ query: string; offered: string[] } | undefined> {
  const { input, output } = await withPayloads(db, record);
  const query = isJsonObject(input?.args) && input.args.q;
  if (typeof query !== "string" || !isJsonObject(output) || !Array.isArray(output.rows)) return undefined;
  return {
    query: query.trim().toLowerCase().replace(/\s+/g, " "),
    offered: [output.rows, output.more ?? []]
      .flat()
      .filter(isJsonObject)
      .map(({ key }) => String(key)),
  };
}

/** A call that failed or was refused counts: the row was found. Searching again does not. */
async function ledToCall(
  db: Database,
  { actor, first_seq, at }: ReceiptRecord,
  offered: string[],
): Promise<boolean> {
  const following = db
    .selectFrom("receipts")
    .select(["key", "at"])
    .where("actor", "=", actor)
    .where("first_seq", ">", first_seq)
    .where("preview", "=", 0)
    .orderBy("first_seq")
    .limit(FOLLOW_RECEIPTS);
  const call = await db
    .selectFrom(following.as("following"))
    .select("key")
    .where("key", "in", offered)
    .where("key", "<>", SEARCH)
    .where("at", "<=", new Date(Date.parse(at) + FOLLOW_MS).toISOString())
    .limit(1)
    .executeTakeFirst();
  return call !== undefined;
}
