import { now } from "../../util/time.js";
import { type Json, stringifyJson } from "../json.js";
import type { ReceiptRecord, ReceiptState, Schema } from "../store/schema.js";
import type { NewEntry, Store, Transaction } from "../store/store.js";
import { type EntryDraft, newEntry } from "./chain.js";

/** What is known of a call when it is first recorded. */
export type CallFacts = Pick<
  ReceiptRecord,
  "id" | "key" | "row_hash" | "actor" | "parent" | "task" | "replay_of" | "repairs" | "lent_by" | "preview"
>;

export type RowHashes = Record<string, string>;

/** The payload of a call's first entry. Beside the arguments, it puts the receipt's links on the chain. */
export type CallInput = {
  args: Json;
  /** Some of the arguments or result are secret, and are not recorded. */
  withheld?: true;
  /** The call did not run, and its arguments were too long to keep. */
  truncated?: true;
  /** It waits for approval, and was made by a narrowed caller. */
  narrowed?: boolean;
  /** It waits for approval, and can only read when it runs. */
  read_only?: boolean;
  /** It waits for approval, which covers these rows at these hashes too. */
  steps?: RowHashes;
  /** Who made this call again, in its first caller's name. */
  replayer?: string;
  /** The joined machine that it was sent to. */
  machine?: string;
};

/** One change of a receipt's state, which is one entry on the chain. */
export interface StateChange {
  call: CallFacts;
  isFirst?: boolean;
  /** The first entry has it. A later one has it only to replace that. */
  input?: CallInput;
  /** An upstream's response headers. */
  headers?: Json;
  state: ReceiptState;
  /** By default, the caller's `call`. */
  by?: Pick<EntryDraft, "actor" | "action">;
  /** The result, or the failure. */
  output?: Json;
  error?: string;
  ms?: number;
  usage?: Json;
  /** When a pending call lapses. */
  expiresAt?: string;
  supersedes?: number;
}

export type Note = Pick<EntryDraft, "action" | "subject" | "task"> & { details: Json };

export class Ledger {
  /** Receipts whose last entry could not be written. The next heartbeat that succeeds ends them. */
  readonly unfinished = new Set<string>();
  /** By receipt: idempotency keys that this node may hold and has no call for, because the database failed. */
  readonly abandonedClaims = new Map<string, Schema["idempotency_keys"]>();

  constructor(
    readonly store: Store,
    /** Names this server on the receipts that it is running. */
    readonly node: string,
  ) {}

  /** Resolves once the entry is durable. Calls that end together share a commit. */
  record(change: StateChange, notePayloadBytes?: (bytes: number) => void): Promise<void> {
    const made = this.entryOf(change);
    notePayloadBytes?.(
      Buffer.byteLength(made.payload?.input ?? "") + Buffer.byteLength(made.payload?.output ?? ""),
    );
    return this.store.append(made);
  }

  /** Records as the last step of a transaction, so that a stored change and its entry commit together. */
  recordIn(transaction: Transaction, changes: StateChange[]): Promise<void> {
    return transaction.append(changes.map((change) => this.entryOf(change)));
  }

  /** Records what the server did by itself, or in consequence of a call. A note has no receipt. */
  noteIn(transaction: Transaction, notes: Note[]): Promise<void> {
    const at = now();
    return transaction.append(
      notes.map(({ details, ...note }) =>
        newEntry({ ...note, actor: "server", input: stringifyJson(details) }, at),
      ),
    );
  }

  private entryOf(change: StateChange): NewEntry {
    const { call, isFirst, state, error = null, ms = null, expiresAt: expires_at = null } = change;
    const { id, key, row_hash, actor, parent, task, replay_of, repairs, lent_by, preview } = call;
    const at = now();
    const usage = change.usage === undefined ? null : stringifyJson(change.usage);
    const node = state === "running" ? this.node : null;
    const made = newEntry(draftOf(change), at);
    if (isFirst) {
      made.opens = {
        first_seq: 0,
        seq: 0,
        id,
        key,
        row_hash,
        actor,
        state,
        error,
        at,
        ms,
        parent,
        node,
        task,
        replay_of,
        repairs,
        lent_by,
        preview,
        usage,
        expires_at,
      };
    } else made.updates = { id, seq: 0, state, error, ms, node, task, usage, expires_at };
    return made;
  }
}

function draftOf({ call, input, headers, state, by, output, supersedes }: StateChange): EntryDraft {
  const { row_hash, parent, replay_of, repairs } = call;
  const links = {
    parent: parent ?? undefined,
    replay_of: replay_of ?? undefined,
    repairs: repairs ?? undefined,
  };
  const payload = input ? { row_hash, ...links, ...input } : headers && {};
  return {
    actor: by?.actor ?? call.actor,
    action: by?.action ?? "call",
    subject: call.key,
    receipt: call.id,
    state,
    task: call.task,
    supersedes,
    input: payload ? stringifyJson(Object.assign(payload, { headers })) : undefined,
    output: output === undefined ? undefined : stringifyJson(output),
  };
}
