import { sql } from "kysely";
import { z } from "zod";
import { actorsCalled, namesOfActors } from "../../../kernel/authority/names.js";
import { capability } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { type ReceiptSummary, summaryOf, withVerdicts } from "../../../kernel/ledger/receipt-view.js";
import { PAUSED } from "../../../kernel/ledger/receipts.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { RECEIPT_STATES } from "../../../kernel/store/schema.js";
import type { Store } from "../../../kernel/store/store.js";
import { now, startsWithDate } from "../../../util/time.js";
import { latestFirst, type Matching, newerThan, newestFirst, notBefore, totalOf } from "../paging.js";
import { ALL_CALLS, decidableBy, seesAllCalls } from "../rights.js";
import { savedTotal } from "../saved-total.js";
import { search } from "../search.js";
import { FAILURE_STATES } from "../tally.js";

export const time = z
  .string()
  .refine(
    (text) => startsWithDate(text) && !Number.isNaN(Date.parse(text)),
    "write a date or time, such as 2026-01-31T12:00Z",
  )
  // A time with no zone is UTC, as a bare date is.
  .transform((text) => new Date(/[T ][\d:.]+$/.test(text) ? `${text}Z` : text).toISOString());

export function receiptList(store: Store, directory: Directory) {
  const { db } = store;
  /**
   * @reference row RECEIPT_LIST
   * `whose=all` needs both `AUDIT_LIST` and `AUDIT_NAMES` in the scope, and shows no arguments or results.
   * `whose=decidable` gives at most 80. `q` has no index, so one page searches at most 50,000 receipts or 64 MB, and
   * `total` is null unless it holds every match.
   */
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
      q: z.string().max(500).optional().describe("text in the arguments or result, in any case"),
      parent: z.string().optional().describe("only the steps of this receipt"),
      count: z.boolean().default(true).describe("false leaves the total out, which is quicker"),
      whose: z
        .enum(["own", "all", "decidable"])
        .default("own")
        .describe("for a token that is a viewer: everyone's, or the held calls that it may approve"),
      counted: z
        .enum(["calls", "failures"])
        .optional()
        .describe("only those that AUDIT_STATS counts as these"),
      keyless: z.boolean().optional().describe("only requests that named no row"),
    },
    example: "",
    tests: ["a page of receipts.", "expect type(receipts) == 'array'"],
    effect: "read",
    ontology: "audit",
    access: "tokens",
    routes: ["GET /api/receipts"],
    async run(
      {
        key,
        limit,
        cursor,
        outcome,
        state,
        actor,
        task,
        since,
        until,
        q,
        parent,
        count,
        whose,
        counted,
        keyless,
      },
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
      if (keyless) matching = matching.where("key", "is", null);
      if (counted) matching = matching.where("preview", "=", 0);
      if (counted === "failures")
        matching = matching.where("state", "in", FAILURE_STATES).where("error", "is distinct from", PAUSED);
      // A call stops waiting the moment that it lapses, though its entry follows a little later.
      if ((outcome ?? state) === "pending") matching = matching.where("expires_at", ">", now());
      // SQLite uses a partial index only when the query spells out its condition.
      if ((outcome ?? state ?? "ok") !== "ok" || counted === "failures")
        matching = matching.where(sql<boolean>`state <> 'ok'`);
      // A match would reveal the payload of a lent step, which a token may not read.
      if (q && caller.kind !== "owner") matching = matching.where("lent_by", "is", null);
      if (since) matching = await notBefore(db, matching, since);
      if (until) matching = matching.where("at", "<", until);
      const isNarrowed = isByActor || [key, keyless, outcome, state, task, parent].some(Boolean);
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
      const receipts = await withVerdicts(
        db,
        records.map(
          (record): ReceiptSummary => ({ ...summaryOf(record), actor_name: names.get(record.actor) }),
        ),
      );
      // Uncounted, the total is known only when one page holds it all.
      if (q || !count)
        return { total: next === null && cursor === undefined ? receipts.length : null, receipts, next };
      if (
        whose === "decidable" ||
        [counted, keyless, outcome, state, task, parent, since, until].some(Boolean)
      )
        return { total: await totalOf(filter), receipts, next };
      const lasting = { key: key || null, actors: isOwnOnly ? [caller.actor] : (actors?.toSorted() ?? null) };
      const total = await savedTotal(store, lasting, (after, through) =>
        totalOf(newerThan(filter, after), through),
      );
      return { total, receipts, next };
    },
  });
}
