import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { digestOf, GENESIS, hashOfEntry } from "../../../kernel/ledger/chain.js";
import { EXAMPLE_RECEIPT, ownReceipt } from "../../../kernel/ledger/receipts.js";
import type { Database } from "../../../kernel/store/store.js";

export const receiptCheck = (db: Database) =>
  capability({
    key: "RECEIPT_CHECK",
    what: "Check one receipt, with its arguments and result, against its entries on the chain.",
    whenToUse: "you want to know that a stored receipt has not been edited, without reading the whole chain.",
    args: { id: z.string().describe("the receipt's id") },
    example: EXAMPLE_RECEIPT,
    tests: ["whether each part matches. payloads is null once they are pruned.", "expect hashes"],
    effect: "read",
    ontology: "audit",
    routes: ["GET /api/receipts/:id/check"],
    async run({ id }, { caller }) {
      const record = await ownReceipt(db, caller, id);
      const seqs = [record.first_seq, record.seq];
      const around = await db
        .selectFrom("audit")
        .selectAll()
        .where(
          "seq",
          "in",
          seqs.flatMap((seq) => [seq - 1, seq, seq + 1]),
        )
        .execute();
      const stored = await db.selectFrom("payloads").selectAll().where("seq", "in", seqs).execute();
      const entries = new Map(around.map((entry) => [entry.seq, entry]));
      const last = entries.get(record.seq);
      return {
        id,
        hashes: seqs.every((seq) => {
          const entry = entries.get(seq);
          return entry?.receipt === id && entry.hash === hashOfEntry(entry);
        }),
        links: seqs.every((seq) => {
          const [before, entry, after] = [entries.get(seq - 1), entries.get(seq), entries.get(seq + 1)];
          return entry?.prev_hash === (before ?? GENESIS).hash && (!after || after.prev_hash === entry.hash);
        }),
        record:
          last?.subject === record.key &&
          last.state === record.state &&
          entries.get(record.first_seq)?.actor === record.actor,
        payloads:
          stored.length === 0
            ? null
            : stored.every(({ seq, salt, input, output }) => {
                const entry = entries.get(seq);
                return (
                  entry?.input_digest === digestOf(salt, input) &&
                  entry.output_digest === digestOf(salt, output)
                );
              }),
      };
    },
  });
