import type { Insertable, Kysely } from "kysely";
import type { Schema } from "./schema.js";

export type Database = Kysely<Schema>;

export interface Transaction {
  db: Database;
  /** The call whose change this is. Absent when the server acts by itself. */
  author?: { actor: string; receipt: string };
  /** Inserts rows that all have the same columns, in the fastest way that this database has. */
  insert<Table extends keyof Schema>(table: Table, rows: Insertable<Schema[Table]>[]): Promise<void>;
  /** Runs once the commit is durable and before the answer leaves. Caches change only here. */
  afterCommit(action: () => void): void;
  /** Asks that what this transaction deletes should not linger in the database's log either. */
  eraseDeleted(): void;
}

export interface Store {
  readonly kind: "sqlite" | "postgres";
  /** Reads what is committed. */
  readonly db: Database;
  /** Resolves when the work is durable. The work may wait for nothing but its own transaction. */
  transaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}
