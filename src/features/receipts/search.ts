// Finds receipts by the text of their arguments and results.
import { firstWithin, payloadBytes } from "../../kernel/ledger/payloads.js";
import { contains, hasNonAscii } from "../../kernel/store/queries.js";
import type { ReceiptRecord } from "../../kernel/store/schema.js";
import type { Database } from "../../kernel/store/store.js";
import { foldCase, includesFolded } from "../../util/fold-case.js";
import { sleep } from "../../util/time.js";
import { type Filter, newestFirst, type Page } from "./paging.js";

/** Payloads have no index, so a search reads them a few at a time, and only so far back for one page. */
const STEP = { receipts: 200, bytes: 2 ** 20 };
const ONE_PAGE = { receipts: 50_000, bytes: 64 * 2 ** 20 };

type Candidate = { record: ReceiptRecord; bytes: number };

export async function search(
  db: Database,
  filter: Filter,
  text: string,
  cursor: number | undefined,
  limit: number,
): Promise<Page> {
  // Payloads are JSON, so the text is looked for as JSON writes it.
  const wanted = foldCase(JSON.stringify(text).slice(1, -1));
  const found: ReceiptRecord[] = [];
  const page = (next: number | null): Page => ({
    records: found.slice(0, limit),
    next: found[limit]?.first_seq ?? next,
  });
  let [next, bytesRead] = [cursor, 0];
  for (let scanned = 0; scanned < ONE_PAGE.receipts; scanned += STEP.receipts) {
    const step = await newestFirst(filter, next, STEP.receipts);
    const candidates = await candidatesAmong(db, step.records, wanted);
    for (; candidates[0]; await sleep(0)) {
      if (found.length > limit || bytesRead > ONE_PAGE.bytes) return page(candidates[0].record.first_seq);
      const batch = candidates.splice(0, firstWithin(candidates, STEP.bytes).length);
      found.push(
        ...(await holding(
          db,
          batch.map(({ record }) => record),
          wanted,
        )),
      );
      for (const { bytes } of batch) bytesRead += bytes;
    }
    if (found.length > limit || step.next === null) return page(null);
    next = step.next;
    await sleep(0);
  }
  return page(next ?? null);
}

const seqsOf = ({ first_seq, seq }: ReceiptRecord): number[] => [...new Set([first_seq, seq])];
const payloadsOf = (db: Database, records: ReceiptRecord[]) =>
  db.selectFrom("payloads").where("seq", "in", [0, ...records.flatMap(seqsOf)]);

/** The databases know the cases of ASCII alone, so they can rule out only a payload that has nothing else. */
async function candidatesAmong(db: Database, records: ReceiptRecord[], wanted: string): Promise<Candidate[]> {
  const payloads = await payloadsOf(db, records)
    .select(["seq", payloadBytes(db).as("bytes")])
    .where(({ or }) =>
      or(
        ["input", "output"].flatMap((column) => [
          hasNonAscii(db, column),
          contains(db, column, wanted, { anyCase: true }),
        ]),
      ),
    )
    .execute();
  const sizes = new Map(payloads.map(({ seq, bytes }) => [seq, bytes]));
  return records
    .map((record) => ({ record, bytes: seqsOf(record).reduce((sum, seq) => sum + (sizes.get(seq) ?? 0), 0) }))
    .filter(({ bytes }) => bytes > 0);
}

async function holding(db: Database, records: ReceiptRecord[], wanted: string): Promise<ReceiptRecord[]> {
  const payloads = await payloadsOf(db, records).select(["seq", "input", "output"]).execute();
  const hits = payloads.filter(({ input, output }) =>
    [input, output].some((text) => includesFolded(text ?? "", wanted)),
  );
  const seqs = new Set(hits.map(({ seq }) => seq));
  return records.filter((record) => seqsOf(record).some((seq) => seqs.has(seq)));
}
