import { type SelectQueryBuilder, sql } from "kysely";
import { z } from "zod";
import { actorsCalled, namesOfActors } from "../../../kernel/authority/names.js";
import { capability } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import {
  EXAMPLE_RECEIPT,
  isReaderOf,
  ownReceipt,
  type ReceiptSummary,
  summaryOf,
} from "../../../kernel/ledger/receipts.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { contains } from "../../../kernel/store/queries.js";
import { RECEIPT_STATES, type ReceiptRecord, type Schema } from "../../../kernel/store/schema.js";
import type { Database, Store } from "../../../kernel/store/store.js";
import { nextTurn, sleep } from "../../../util/time.js";
import { ALL_CALLS, decidableBy, seesAllCalls } from "../rights.js";
import { savedTotal } from "../saved-total.js";

/** Payloads have no index, so a search reads them a few at a time, and only so far back for one page. */
const SCAN_STEP = 200;
const SCAN_FOR_ONE_PAGE = 50_000;
const FEW_RECEIPTS = 2000;
/** Finding where a stretch ends reads all of it, and most pages need only the first. */
const STRETCH = { first: 250, most: 10_000 };

type Matching = SelectQueryBuilder<Schema, "receipts", object>;
type Page = { records: ReceiptRecord[]; next: number | null };

export const time = z
  .string()
  .refine(
    (text) => /^\d{4}-\d\d-\d\d/.test(text) && !Number.isNaN(Date.parse(text)),
    "write a date or time, such as 2026-01-31T12:00Z",
  )
  // A time with no zone is UTC, as a bare date is.
  .transform((text) => new Date(/[T ][\d:.]+$/.test(text) ? `${text}Z` : text).toISOString());

/** `walked` holds all that match, in an index by sequence. Without it, one query is cheap enough. */
type Filter = { matching: Matching; walked?: Matching };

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

async function newestFirst(filter: Filter, cursor: number | undefined, limit: number): Promise<Page> {
  const records: ReceiptRecord[] = [];
  for await (const stretch of stretchesOf(filter, cursor)) {
    const wanted = limit + 1 - records.length;
    records.push(...(await stretch.selectAll().orderBy("first_seq", "desc").limit(wanted).execute()));
    if (records.length > limit) break;
  }
  return { records: records.slice(0, limit), next: records[limit]?.first_seq ?? null };
}

function newerThan(filter: Filter, seq: number | undefined): Filter {
  if (seq === undefined) return filter;
  const { matching, walked } = filter;
  return { matching: matching.where("first_seq", ">", seq), walked: walked?.where("first_seq", ">", seq) };
}

async function totalOf(filter: Filter, through?: number): Promise<number> {
  let total = 0;
  for await (const stretch of stretchesOf(filter, through))
    total += (await stretch.select(({ fn }) => fn.countAll<number>().as("found")).executeTakeFirstOrThrow())
      .found;
  return total;
}

/** A walk by sequence would first pass over every receipt since `until`, so this one goes by the index of times. */
async function latestFirst(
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
async function notBefore(db: Database, matching: Matching, since: string): Promise<Matching> {
  const recent = db.selectFrom("receipts").select("first_seq").where("at", ">=", since).limit(FEW_RECEIPTS);
  const { found, first } = await db
    .selectFrom(recent.as("recent"))
    .select(({ fn }) => [fn.countAll<number>().as("found"), fn.min<number | null>("first_seq").as("first")])
    .executeTakeFirstOrThrow();
  const timely = matching.where("at", ">=", since);
  if (first === null) return timely.where("first_seq", "<", 0);
  return found < FEW_RECEIPTS ? timely.where("first_seq", ">=", first) : timely;
}

async function search(
  db: Database,
  filter: Filter,
  text: string,
  cursor: number | undefined,
  limit: number,
): Promise<Page> {
  // Payloads are JSON, so the text is looked for as JSON writes it.
  const wanted = JSON.stringify(text).slice(1, -1);
  const found: ReceiptRecord[] = [];
  let next = cursor;
  for (let scanned = 0; scanned < SCAN_FOR_ONE_PAGE; scanned += SCAN_STEP) {
    const step = await newestFirst(filter, next, SCAN_STEP);
    if (step.records.length === 0) return { records: found, next: null };
    const hits = await db
      .selectFrom("payloads")
      .select("seq")
      .where(
        "seq",
        "in",
        step.records.flatMap(({ first_seq, seq }) => [first_seq, seq]),
      )
      .where(({ or }) =>
        or(["input", "output"].map((column) => contains(db, column, wanted, { anyCase: true }))),
      )
      .execute();
    const seqs = new Set(hits.map(({ seq }) => seq));
    found.push(...step.records.filter(({ first_seq, seq }) => seqs.has(first_seq) || seqs.has(seq)));
    if (found.length > limit || step.next === null)
      return { records: found.slice(0, limit), next: found[limit]?.first_seq ?? null };
    next = step.next;
    await sleep(0);
  }
  return { records: found, next: next ?? null };
}

export function receiptHistory(store: Store, directory: Directory) {
  const { db } = store;
  return capability({
    key: "RECEIPT_LIST",
    what: "List or search your receipts, newest first.",
    whenToUse: "you want to see which calls were made, failed or wait for approval.",
    args: {
      key: z.string().toUpperCase().optional().describe("only calls of this row"),
      limit: z.int().min(1).max(500).default(50).describe("how many"),
      cursor: z.int().optional().describe("the next of the previous page"),
      outcome: z.enum(RECEIPT_STATES).optional().describe("only this state"),
      state: z.enum(RECEIPT_STATES).optional().describe("the same as outcome"),
      actor: z.string().optional().describe("owner, or a token's name or id"),
      task: z.string().optional().describe("only calls made for this task"),
      since: time.optional().describe("at or after this time"),
      until: time.optional().describe("before this time"),
      q: z.string().max(500).optional().describe("text in the arguments or result"),
      parent: z.string().optional().describe("only the steps of this receipt"),
      count: z.boolean().default(true).describe("false leaves the total out, which is quicker"),
      whose: z
        .enum(["own", "all", "decidable"])
        .default("own")
        .describe("for a token that is a viewer: everyone's, or the held calls that it may approve"),
    },
    example: "",
    tests: ["a page of receipts.", "expect type(receipts) == 'array'"],
    effect: "read",
    ontology: "audit",
    access: "tokens",
    routes: ["GET /api/receipts"],
    async run(
      { key, limit, cursor, outcome, state, actor, task, since, until, q, parent, count, whose },
      { caller },
    ) {
      let matching: Matching = db.selectFrom("receipts");
      if (whose !== "own" && !(await seesAllCalls(directory, caller)))
        throw new GrammarError(
          "scope_mismatch",
          `Only a token that reaches ${ALL_CALLS.join(" and ")} sees others' receipts.`,
          "Leave whose out, or ask whoever gave you the token.",
        );
      // A match would reveal a payload, so a token searches only its own.
      const isOwnOnly = caller.kind !== "owner" && (whose === "own" || Boolean(q));
      if (isOwnOnly) matching = matching.where("actor", "=", caller.actor);
      if (whose === "decidable")
        matching = matching.where("id", "in", ["", ...(await decidableBy(directory, caller))]);
      const actors = actor ? await actorsCalled(db, actor) : undefined;
      if (actors && isOwnOnly && !actors.includes(caller.actor))
        return { total: 0, receipts: [], next: null };
      if (actors && !isOwnOnly) matching = matching.where("actor", "in", actors);
      // One actor's or one row's receipts can be most of them, and their indexes hold no other column.
      const isByActor = isOwnOnly || Boolean(actor);
      const walked = isByActor ? matching : key ? matching.where("key", "=", key) : undefined;
      for (const [column, value] of [
        ["key", key],
        ["state", outcome],
        ["state", state],
        ["task", task],
        ["parent", parent],
      ] as const) {
        if (value) matching = matching.where(column, "=", value);
      }
      // SQLite uses a partial index only when the query spells out its condition.
      if ((outcome ?? state ?? "ok") !== "ok") matching = matching.where(sql<boolean>`state <> 'ok'`);
      // A match would reveal the payload of a lent step, which a token may not read.
      if (q && caller.kind !== "owner") matching = matching.where("lent_by", "is", null);
      if (since) matching = await notBefore(db, matching, since);
      if (until) matching = matching.where("at", "<", until);
      const isNarrowed = isByActor || [key, outcome, state, task, parent].some(Boolean);
      const filter = { matching, walked };
      const { records, next } = await (q
        ? search(db, filter, q, cursor, limit)
        : until && !isNarrowed
          ? latestFirst(db, matching, cursor, limit)
          : newestFirst(filter, cursor, limit));
      const names = await namesOfActors(
        db,
        records.map((record) => record.actor),
      );
      const receipts = records.map(
        (record): ReceiptSummary => ({ ...summaryOf(record), actor_name: names.get(record.actor) }),
      );
      // Uncounted, the total is known only when one page holds it all.
      if (q || !count)
        return { total: next === null && cursor === undefined ? receipts.length : null, receipts, next };
      if (whose === "decidable" || [outcome, state, task, parent, since, until].some(Boolean))
        return { total: await totalOf(filter), receipts, next };
      const lasting = { key: key || null, actors: isOwnOnly ? [caller.actor] : (actors?.toSorted() ?? null) };
      const total = await savedTotal(store, lasting, (after, through) =>
        totalOf(newerThan(filter, after), through),
      );
      return { total, receipts, next };
    },
  });
}

type TreeCall = ReceiptSummary & { depth: number; start_ms: number };
type Step = ReceiptRecord & { last_at: string };

/** `at` is not the start: a quick call is first recorded as it ends, and an approved one long before it starts. */
const startOf = ({ last_at, ms }: Step): number => Date.parse(last_at) - (ms ?? 0);

export function receiptTree(db: Database) {
  const steps = db
    .selectFrom("receipts")
    .selectAll()
    .select((query) =>
      query
        .selectFrom("audit")
        .select("audit.at")
        .whereRef("audit.seq", "=", "receipts.seq")
        .$asScalar()
        .$notNull()
        .as("last_at"),
    );
  return capability({
    key: "RECEIPT_TREE",
    what: "Show the calls that a flow or an agent made, nested, with when each began and how long it took.",
    whenToUse: "you want to find the slow or failed step beneath a receipt.",
    args: {
      id: z.string().describe("the receipt's id"),
      limit: z.int().min(1).max(2000).default(200).describe("how many calls beneath it"),
    },
    example: EXAMPLE_RECEIPT,
    tests: ["the calls, each before its own steps.", "expect type(calls) == 'array'"],
    effect: "read",
    ontology: "audit",
    routes: ["GET /api/receipts/:id/tree"],
    async run({ id, limit }, { caller }) {
      await ownReceipt(db, caller, id);
      const root = await steps.where("id", "=", id).executeTakeFirstOrThrow();
      const found: Step[] = [];
      // One query a level. Of a lent step, a token sees the outcome and nothing beneath.
      for (let parents = [id]; parents.length > 0 && found.length <= limit; ) {
        const level = await steps
          .where("parent", "in", parents)
          .orderBy("first_seq")
          .limit(limit + 1 - found.length)
          .execute();
        found.push(...level);
        parents = level.filter((step) => isReaderOf(caller, step)).map((step) => step.id);
      }
      const kept = found.slice(0, limit);
      const flatten = (step: Step, depth: number): TreeCall[] => [
        { ...summaryOf(step), depth, start_ms: Math.max(0, startOf(step) - startOf(root)) },
        ...kept.filter(({ parent }) => parent === step.id).flatMap((child) => flatten(child, depth + 1)),
      ];
      return { calls: flatten(root, 0), truncated: found.length > limit };
    },
  });
}
