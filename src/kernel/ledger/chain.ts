import { now } from "../../util/time.js";
import { randomHex, sha256 } from "../hash.js";
import { prepared } from "../store/queries.js";
import type { AuditEntry, Schema } from "../store/schema.js";
import type { Database, Store, Transaction } from "../store/store.js";

const ENTRY_VERSION = 1;
export const GENESIS = { seq: 0, hash: "0".repeat(64) };

export type Head = typeof GENESIS;

/** What an entry says. Its payloads are JSON text, kept apart so that they can be pruned. */
export interface EntryDraft
  extends Partial<Pick<AuditEntry, "subject" | "receipt" | "state" | "task" | "supersedes">> {
  actor: string;
  action: string;
  input?: string;
  output?: string;
}

/** The SHA-256 of the entry's other fields as RFC 8785 JSON. They are all scalars, so sorted order is enough. */
export function hashOfEntry(entry: Omit<AuditEntry, "hash">): string {
  return sha256(
    JSON.stringify({
      action: entry.action,
      actor: entry.actor,
      at: entry.at,
      input_digest: entry.input_digest,
      output_digest: entry.output_digest,
      prev_hash: entry.prev_hash,
      receipt: entry.receipt,
      seq: entry.seq,
      state: entry.state,
      subject: entry.subject,
      supersedes: entry.supersedes,
      task: entry.task,
      v: entry.v,
    }),
  );
}

/** The salt keeps a short payload from being guessed once it has been pruned. */
export const digestOf = (salt: string, payload: string | null): string | null =>
  payload === null ? null : sha256(salt + payload);

const lastEntries = prepared((db) =>
  db.selectFrom("audit").select(["seq", "hash"]).orderBy("seq", "desc").limit(1),
);

export const readHead = async (db: Database): Promise<Head> => (await lastEntries(db, 1))[0] ?? GENESIS;

/** Links drafts onto the chain. It takes the chain's lock, so make it a transaction's last step. */
export async function appendEntries(
  kind: Store["kind"],
  transaction: Transaction,
  drafts: EntryDraft[],
): Promise<AuditEntry[]> {
  const { db, insert } = transaction;
  // SQLite has one writer at a time already.
  if (kind === "postgres")
    await db.selectFrom("counters").select("name").where("name", "=", "chain").forUpdate().execute();
  let head = await readHead(db);
  const at = now();
  const payloads: Schema["payloads"][] = [];
  const entries = drafts.map((draft) => {
    const payload = {
      seq: head.seq + 1,
      salt: randomHex(16),
      input: draft.input ?? null,
      output: draft.output ?? null,
    };
    if (payload.input !== null || payload.output !== null) payloads.push(payload);
    const entry: AuditEntry = {
      v: ENTRY_VERSION,
      seq: payload.seq,
      at,
      actor: draft.actor,
      action: draft.action,
      // A database would alter a lone surrogate, and the entry would no longer match its hash.
      subject: draft.subject?.toWellFormed() ?? null,
      receipt: draft.receipt ?? null,
      state: draft.state ?? null,
      task: draft.task ?? null,
      input_digest: digestOf(payload.salt, payload.input),
      output_digest: digestOf(payload.salt, payload.output),
      supersedes: draft.supersedes ?? null,
      prev_hash: head.hash,
      hash: "",
    };
    entry.hash = hashOfEntry(entry);
    head = entry;
    return entry;
  });
  await insert("audit", entries);
  await insert("payloads", payloads);
  return entries;
}
