import { randomHex, sha256 } from "../hash.js";
import { prepared } from "../store/queries.js";
import type { AuditEntry } from "../store/schema.js";
import type { Database, NewEntry } from "../store/store.js";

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

/** The entry's other fields as RFC 8785 JSON. They are all scalars, so sorted order is enough. */
export function hashedText(entry: Omit<AuditEntry, "hash">): string {
  return JSON.stringify({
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
  });
}

export const hashOfEntry = (entry: Omit<AuditEntry, "hash">): string => sha256(hashedText(entry));

/** The salt keeps a short payload from being guessed once it has been pruned. */
export const digestOf = (salt: string, payload: string | null): string | null =>
  payload === null ? null : sha256(salt + payload);

const lastEntries = prepared((db) =>
  db.selectFrom("audit").select(["seq", "hash"]).orderBy("seq", "desc").limit(1),
);

export const readHead = async (db: Database): Promise<Head> => (await lastEntries(db, 1))[0] ?? GENESIS;

/** All of an entry that does not depend on its place in the chain. */
export function newEntry(draft: EntryDraft, at: string): NewEntry {
  const { input = null, output = null } = draft;
  const salt = randomHex(16);
  return {
    entry: {
      v: ENTRY_VERSION,
      seq: 0,
      at,
      actor: draft.actor,
      action: draft.action,
      // A database would alter a lone surrogate, and the entry would no longer match its hash.
      subject: draft.subject?.toWellFormed() ?? null,
      receipt: draft.receipt ?? null,
      state: draft.state ?? null,
      task: draft.task ?? null,
      input_digest: digestOf(salt, input),
      output_digest: digestOf(salt, output),
      supersedes: draft.supersedes ?? null,
      prev_hash: "",
      hash: "",
    },
    payload: input === null && output === null ? undefined : { seq: 0, salt, input, output },
    opens: undefined,
    updates: undefined,
  };
}
