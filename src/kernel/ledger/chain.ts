import { randomHex, sha256 } from "../hash.js";
import { prepared } from "../store/queries.js";
import type { AuditEntry } from "../store/schema.js";
import type { Database, NewEntry } from "../store/store.js";

/**
 * @reference format Audit chain
 * An entry has exactly these fourteen fields, each a string, an integer or null. All hex is lower case.
 * [`verify-audit.py`](../../examples/verify-audit.py) implements the checks of the hashes.
 *
 * | Field | Meaning |
 * |---|---|
 * | `v` | The format, 1 |
 * | `seq` | The position, from 1, without gaps |
 * | `at` | The server's time, such as `2026-01-31T12:00:00.000Z` |
 * | `actor` | `owner`, a token's id, `anonymous` or `server` |
 * | `action` | See below |
 * | `subject` | The row's key or the task's id |
 * | `receipt`, `state` | The receipt's id and its new state |
 * | `task` | The task that the call was made for |
 * | `input_digest`, `output_digest` | The hex SHA-256 of the salt's digits followed by that payload's exact text, in UTF-8 |
 * | `supersedes` | The `seq` that a correction or redaction supersedes |
 * | `prev_hash` | The previous entry's `hash`, or 64 zeros |
 * | `hash` | The hex SHA-256 of the other thirteen fields, nulls included, as RFC 8785 JSON |
 *
 * | `action` | Records |
 * |---|---|
 * | `call`, `shape` | A call or a preview that started, ended, was refused or began to wait |
 * | `approve`, `deny`, `expire` | What became of a pending call. The actor is whoever decided |
 * | `interrupt` | A running call whose server was gone |
 * | `redact` | Payloads that were deleted for holding a secret. It carries them without the secret |
 * | `prune` | Deleted payloads, as `{before, payloads, through}` |
 * | `correct_effect` | An imported row's effect and hash, before and after an upgrade raised it |
 * | `ship_rows` | The hashes of the server's own rows, when added or updated |
 * | `task_created`, `task_moved`, `task_STATE`, `lease_expired`, `landing_started`, `landed`, `landing_dropped` | What happened to a task |
 *
 * **A payload** is `{seq, salt, input, output}`, where the last two are JSON text or null. Check that `salt` is 32 hex
 * digits, or text could be moved into it. A receipt's first input is `{row_hash, args}`, with `parent`, `replay_of`,
 * `replayer`, `machine`, `repairs`, `withheld` and `truncated` where they apply, and for a pending call `steps`,
 * `narrowed` and `read_only`. A later input replaces it or adds `headers`. The output is the result, the failure, or a
 * pending call's redacted request. Pruning spares the payloads of pending and running calls and of `prune` entries.
 *
 * **An export** is JSON Lines in UTF-8, from `seq` 1 to at least the head when it began. With `--payloads`, which only
 * the owner may read, each follows its entry and is told apart by its `salt`.
 *
 * **A checkpoint** signs the head, and **a signed receipt** the receipt's latest entry:
 *
 * ```
 * {"type": "checkpoint", "v": 1, "seq", "hash", "at", "public_key", "signature"}
 * {"type": "receipt", "v": 1, "id", "key", "at", "state", "seq", "entry_hash", "public_key", "signature"}
 * ```
 *
 * A preview's adds `preview: true`. `public_key` is a raw Ed25519 key in hex. `signature`, also in hex, covers all the
 * other fields as RFC 8785 JSON, except the `ok` that a route adds. Neither form, nor an export, shows an entry before
 * it is on disk.
 */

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
