import { Batcher } from "../core/batcher.js";
import { type Json, stringifyJson } from "../core/json.js";
import type { ReceiptRecord, ReceiptState } from "../store/schema.js";
import type { Store, Transaction } from "../store/store.js";
import { appendEntries, type EntryDraft } from "./chain.js";

/** What is known of a call when it is first recorded. */
export interface CallFacts extends Pick<ReceiptRecord, "id" | "key" | "row_hash" | "actor" | "parent"> {
  action: "call" | "shape";
  args: Json;
}

/** One change of a receipt's state, which is one entry on the chain. */
export interface StateChange {
  call: CallFacts;
  /** True when the receipt has an earlier entry. */
  continues: boolean;
  state: ReceiptState;
  /** The result, or the failure. */
  output?: Json;
  error?: string;
  ms?: number;
}

export class Ledger {
  private readonly appends: Batcher<StateChange, void>;

  constructor(
    private readonly store: Store,
    /** Names this server on the receipts that it is running. */
    readonly node: string,
  ) {
    this.appends = new Batcher(async (changes) => {
      await store.transaction((transaction) => this.recordIn(transaction, changes));
      return [];
    });
  }

  /** Resolves once the entry is durable. Calls that end together share a commit. */
  record(change: StateChange): Promise<void> {
    return this.appends.add(change);
  }

  /** Records as the last step of a transaction, so that a stored change and its entry commit together. */
  async recordIn(transaction: Transaction, changes: StateChange[]): Promise<void> {
    const entries = await appendEntries(this.store.kind, transaction, changes.map(draftOf));
    const opened: ReceiptRecord[] = [];
    for (const [index, { seq, at }] of entries.entries()) {
      const { call, continues, state, error = null, ms = null } = changes[index] as StateChange;
      const node = state === "running" ? this.node : null;
      const { id, key, row_hash, actor, parent } = call;
      if (!continues)
        opened.push({ first_seq: seq, seq, id, key, row_hash, actor, state, error, at, ms, parent, node });
      else
        await transaction.db
          .updateTable("receipts")
          .set({ seq, state, error, ms, node })
          .where("id", "=", id)
          .execute();
    }
    await transaction.insert("receipts", opened);
  }

  /** Records something that the server did by itself, which has no receipt. */
  async noteIn(transaction: Transaction, action: string, details: Json): Promise<void> {
    await appendEntries(this.store.kind, transaction, [
      { actor: "server", action, input: stringifyJson(details) },
    ]);
  }

  idle(): Promise<void> {
    return this.appends.idle();
  }
}

function draftOf({ call, continues, state, output }: StateChange): EntryDraft {
  const { id, key, actor, action, row_hash, parent, args } = call;
  return {
    actor,
    action,
    subject: key,
    receipt: id,
    state,
    input: continues ? undefined : stringifyJson({ row_hash, parent, args }),
    output: output === undefined ? undefined : stringifyJson(output),
  };
}
