import { z } from "zod";
import { type Capability, capability } from "../capability/capability.js";
import { textOf } from "../core/json.js";
import type { Limits } from "../core/limits.js";
import { pageOfText } from "../core/paging.js";
import { compileSelect } from "../core/select.js";
import type { Store } from "../store/store.js";
import { readHead } from "./chain.js";
import { readReceipt, summaryOf } from "./receipts.js";

const EXAMPLE_RECEIPT = "inv_0mjk2f9qz5d41402abc4b2a76b971";
/** Room for a page's other fields, so that a page is never itself cut short. */
const PAGE_FIELDS_CHARS = 200;

export function ledgerCapabilities({ db }: Store, limits: Limits): Capability[] {
  return [
    capability({
      key: "RECEIPT_GET",
      what: "Show one receipt: who called what, with which arguments, and how it ended.",
      whenToUse: "you hold an inv_ id and want that call's state or record.",
      args: { id: z.string().describe("the receipt's id") },
      example: EXAMPLE_RECEIPT,
      tests: ["the receipt.", "expect id != null"],
      effect: "read",
      ontology: "audit",
      openTo: "tokens",
      routes: ["GET /api/receipts/:id"],
      run: ({ id }, { caller }) => readReceipt(db, caller, id),
    }),
    capability({
      key: "RECEIPT_READ",
      what: "Read part of an earlier call's result, without running it again.",
      whenToUse: "a result was cut short, or you need one field of it.",
      args: {
        receipt: z.string().describe("the receipt's id"),
        select: z.string().optional().describe("JMESPath over the result"),
        offset: z.int().min(0).optional().describe("the character to read on from"),
      },
      example: `${EXAMPLE_RECEIPT}|items[0]`,
      tests: ["the selected value or, when it is long, {text, next_offset, total_chars}."],
      effect: "read",
      ontology: "audit",
      tier: "core",
      openTo: "tokens",
      async run({ receipt, select, offset }, { caller }) {
        const { result } = await readReceipt(db, caller, receipt);
        const value = select ? compileSelect(select)(result) : result;
        if (offset === undefined && textOf(value).length <= limits.model_result_chars) return value;
        return pageOfText(value, offset ?? 0, limits.model_result_chars - PAGE_FIELDS_CHARS);
      },
    }),
    capability({
      key: "RECEIPT_LIST",
      what: "List receipts, newest first.",
      whenToUse: "you want to see which calls were made, or which failed.",
      args: {
        key: z.string().optional().describe("only calls of this row"),
        limit: z.int().min(1).max(500).default(50).describe("how many"),
        cursor: z.int().optional().describe("the next of the previous page"),
      },
      example: "",
      tests: ["a page of receipts.", "expect type(receipts) == 'array'"],
      effect: "read",
      ontology: "audit",
      openTo: "tokens",
      routes: ["GET /api/receipts"],
      async run({ key, limit, cursor }, { caller }) {
        let matching = db.selectFrom("receipts");
        if (caller.kind !== "owner") matching = matching.where("actor", "=", caller.actor);
        if (key) matching = matching.where("key", "=", key.toUpperCase());
        const { total } = await matching
          .select(db.fn.countAll<number>().as("total"))
          .executeTakeFirstOrThrow();
        if (cursor !== undefined) matching = matching.where("first_seq", "<=", cursor);
        const records = await matching
          .selectAll()
          .orderBy("first_seq", "desc")
          .limit(limit + 1)
          .execute();
        return {
          total,
          receipts: records.slice(0, limit).map(summaryOf),
          next: records[limit]?.first_seq ?? null,
        };
      },
    }),
    capability({
      key: "AUDIT_LIST",
      what: "Read the hash-chained audit log, oldest entry first.",
      whenToUse: "you want to verify the chain, or follow what was done in order.",
      args: {
        after: z.int().min(0).default(0).describe("the seq to start after"),
        limit: z.int().min(1).max(10_000).default(1000).describe("how many entries"),
        cursor: z.int().min(0).optional().describe("the next of the previous page"),
      },
      example: "0|20",
      tests: ["the head's hash and a page of entries.", "expect length(head_hash) == `64`"],
      effect: "read",
      ontology: "audit",
      sensitive: true,
      routes: ["GET /api/work/audit"],
      async run({ after, limit, cursor }) {
        const head = await readHead(db);
        const entries = await db
          .selectFrom("audit")
          .selectAll()
          .where("seq", ">", cursor ?? after)
          .where("seq", "<=", head.seq)
          .orderBy("seq")
          .limit(limit)
          .execute();
        const last = entries.at(-1)?.seq ?? head.seq;
        return { head_hash: head.hash, total: head.seq, entries, next: last < head.seq ? last : null };
      },
    }),
  ];
}
