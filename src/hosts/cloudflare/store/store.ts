import { AsyncLocalStorage } from "node:async_hooks";
import type { Database, Disk, NewEntry, Store, Transaction } from "../../../kernel/store/store.js";
import { appendEntries } from "../../shared/sqlite-chain.js";
import type { Storage } from "../platform.js";
import { Connection } from "./connection.js";
import { kyselyOn } from "./dialect.js";

/**
 * The store of a Durable Object. It has one connection, on which a read would see a transaction that is open. So
 * transactions run one after another, and all else waits while one does.
 */
export class ObjectStore implements Store {
  readonly kind = "sqlite";
  readonly db: Database = kyselyOn((work) => this.whenFree(work));
  private readonly connection: Connection;
  private readonly inside = kyselyOn((work) => work(this.connection));
  /** Resolves when the transaction that has the connection ends. */
  private open?: Promise<void>;
  private readonly within = new AsyncLocalStorage<Promise<void>>();
  private changes = 0;

  constructor(
    private readonly storage: Storage,
    readonly disk?: Disk,
  ) {
    this.connection = new Connection(storage);
  }

  get rowsRead(): number {
    return this.connection.rowsRead;
  }

  /** Gives the connection to synchronous work, at a moment when all that it can see is committed. */
  async whenFree<T>(work: (connection: Connection) => T | Promise<T>): Promise<T> {
    if (this.open && this.open === this.within.getStore())
      throw new Error("A transaction's work used the store itself, and would wait for its own end.");
    while (this.open) await this.open;
    return work(this.connection);
  }

  async transaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const value = await this.whenFree(() => this.commit(work));
    await this.storage.sync();
    return value;
  }

  async append(entry: NewEntry): Promise<void> {
    await this.whenFree((connection) =>
      this.storage.transactionSync(() => appendEntries(connection, [entry])),
    );
    await this.storage.sync();
  }

  flush(): Promise<void> {
    return this.whenFree(() => this.storage.sync());
  }

  revision(): number {
    return this.changes;
  }

  close(): Promise<void> {
    return this.flush();
  }

  private async commit<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    let end = (): void => {};
    const open = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.open = open;
    const afterCommit: (() => void)[] = [];
    const transaction: Transaction = {
      db: this.inside,
      insert: async (table, rows) => this.connection.insert(table, rows),
      append: async (entries) => appendEntries(this.connection, entries),
      afterCommit: (action) => afterCommit.push(action),
      // The platform keeps 30 days of history, which an object cannot erase.
      eraseDeleted() {},
    };
    try {
      const value = await this.storage.transaction(() => this.within.run(open, work, transaction));
      // If the commit does not become durable, the platform drops this object, caches and all, before anything leaves it.
      this.changes++;
      for (const action of afterCommit) action();
      return value;
    } finally {
      this.open = undefined;
      end();
    }
  }
}
