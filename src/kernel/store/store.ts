import type { Insertable, Kysely } from "kysely";
import type { GrammarError } from "../errors.js";
import type { AuditEntry, ReceiptRecord, Schema } from "./schema.js";

export type Database = Kysely<Schema>;

/** An entry and what is stored with it. The store fills in `prev_hash`, `hash`, `first_seq` and each `seq`. */
export interface NewEntry {
  entry: AuditEntry;
  payload?: Schema["payloads"];
  /** The receipt whose first entry this is. */
  opens?: ReceiptRecord;
  /** The new state of a receipt that has earlier entries. */
  updates?: Pick<
    ReceiptRecord,
    "id" | "seq" | "state" | "error" | "ms" | "node" | "task" | "usage" | "expires_at"
  >;
}

export interface Transaction {
  db: Database;
  /** The call whose change this is. Absent when the server acts by itself. */
  author?: { actor: string; receipt: string };
  /** Inserts rows that all have the same columns, in the fastest way that this database has. */
  insert<Table extends keyof Schema>(table: Table, rows: Insertable<Schema[Table]>[]): Promise<void>;
  /** Adds to the chain. That may be put off until the commit, so the transaction cannot read them back. */
  append(entries: NewEntry[]): Promise<void>;
  /** Runs once the commit is durable and before the answer leaves. Caches change only here. */
  afterCommit(action: () => void): void;
  /** Asks that what this transaction deletes should not linger in the database's log either. Call it before deleting. */
  eraseDeleted(): void;
}

/** The disk under a database, where the server can see it. */
export interface Disk {
  /** Whether only the reserve is left. It costs nothing while the latest commit found room. */
  isFull(): boolean;
  /** The same, measured now. */
  measure(): boolean;
  /** What a caller is told while it is full. */
  refusal(): GrammarError;
}

/** Short messages between the nodes that share a database. One node's arrive in order, but any may be lost. */
export interface NodeBus {
  /** Resolves once this node hears what is sent to it. It may be called again. */
  listen(node: string, receive: (message: string) => void): Promise<void>;
  /** Up to 7,900 ASCII characters. */
  send(node: string, message: string): void;
  isListening(node: string): Promise<boolean>;
}

export interface Store {
  readonly kind: "sqlite" | "postgres";
  readonly disk?: Disk;
  /** Absent where the database cannot carry messages. */
  readonly bus?: NodeBus;
  /** Reads what is committed. */
  readonly db: Database;
  /** Resolves when the work is durable. The work may wait for nothing but its own transaction. */
  transaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T>;
  /** Resolves when the entry is on the chain and durable. Entries that arrive together share a commit. */
  append(entry: NewEntry): Promise<void>;
  /**
   * Resolves when all that has been read so far is durable. A commit can be visible a moment before that,
   * so whatever vouches for another call's entry waits here first.
   */
  flush(): Promise<void>;
  /**
   * Changes whenever anything but this store's `append` commits, in any process, so that a read can be reused.
   * Absent where asking would cost as much as reading again.
   */
  revision?(): number;
  /** Waits for the entries that have been appended. */
  close(): Promise<void>;
}
