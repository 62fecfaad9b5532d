import { GENESIS, type Head, hashOfEntry } from "../../kernel/ledger/chain.js";
import type { NewEntry } from "../../kernel/store/store.js";

/** A connection to SQLite, inside a write transaction. */
interface Writer {
  all<Row>(sql: string): Row[];
  run(sql: string, parameters: readonly unknown[]): void;
  insert(table: string, rows: object[]): void;
}

const UPDATE_RECEIPT = `update receipts
  set seq = ?, state = ?, error = ?, ms = ?, node = ?, task = ?, usage = ?, expires_at = ? where id = ?`;

/** Links entries onto the chain. It runs in a write transaction, of which SQLite has one at a time. */
export function appendEntries(writer: Writer, entries: NewEntry[]): void {
  if (entries.length === 0) return;
  let [head = GENESIS] = writer.all<Head>("select seq, hash from audit order by seq desc limit 1");
  for (const { entry, payload, opens, updates } of entries) {
    const seq = head.seq + 1;
    entry.seq = seq;
    entry.prev_hash = head.hash;
    entry.hash = hashOfEntry(entry);
    head = entry;
    if (payload) payload.seq = seq;
    if (opens) opens.first_seq = opens.seq = seq;
    if (updates) updates.seq = seq;
  }
  writer.insert(
    "audit",
    entries.map(({ entry }) => entry),
  );
  writer.insert(
    "payloads",
    entries.map(({ payload }) => payload).filter((row) => row !== undefined),
  );
  writer.insert(
    "receipts",
    entries.map(({ opens }) => opens).filter((row) => row !== undefined),
  );
  for (const { updates } of entries) {
    if (!updates) continue;
    const { seq, state, error, ms, node, task, usage, expires_at, id } = updates;
    writer.run(UPDATE_RECEIPT, [seq, state, error, ms, node, task, usage, expires_at, id]);
  }
}
