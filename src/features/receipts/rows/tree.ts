import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { type ReceiptSummary, summaryOf, withVerdicts } from "../../../kernel/ledger/receipt-view.js";
import { EXAMPLE_RECEIPT, isReaderOf, ownReceipt } from "../../../kernel/ledger/receipts.js";
import type { ReceiptRecord } from "../../../kernel/store/schema.js";
import type { Database } from "../../../kernel/store/store.js";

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
  /**
   * @reference row RECEIPT_TREE
   * Past `limit`, which is at most 2,000, the deepest and latest calls are left out.
   */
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
      return { calls: await withVerdicts(db, flatten(root, 0)), truncated: found.length > limit };
    },
  });
}
