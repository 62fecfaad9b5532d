import { Kysely, SqliteDialect } from "kysely";
import type { Database, NewEntry, Store, Transaction } from "../../../kernel/store/store.js";
import { Batcher } from "../../../util/concurrency.js";
import { sleep } from "../../../util/time.js";
import { appendEntries } from "../../shared/sqlite-chain.js";
import { BUSY_TIMEOUT_MS, SqliteConnection, sqliteCode } from "./connection.js";
import { Reserve } from "./reserve.js";

type Work = (transaction: Transaction) => Promise<unknown>;
type Settled = { value: unknown; afterCommit: (() => void)[] } | { error: unknown };

const CACHE_KIB = 16_000;
/** How long SQLite itself waits for a lock, during which the thread serves nobody. */
const BLOCKING_WAIT_MS = 2;

/** Kysely on a connection, which the caller still has to close. */
export function kyselyOn(connection: SqliteConnection): Database {
  const prepare = (sql: string) => {
    const statement = connection.prepare(sql);
    return {
      reader: statement.columns.length > 0,
      run: (parameters: readonly unknown[]) => statement.run(parameters),
      all: (parameters: readonly unknown[]) => connection.all(sql, parameters),
      iterate: (parameters: readonly unknown[]) => connection.all(sql, parameters).values(),
    };
  };
  return new Kysely({ dialect: new SqliteDialect({ database: { prepare, close() {} } }) });
}

/**
 * Transactions that arrive together run one after another in one commit, each in a savepoint, and so
 * share one sync to disk. Reads use a second connection, which sees only what is committed.
 */
export async function openSqlite(file: string): Promise<Store> {
  const reserve = new Reserve(
    file,
    (): number => Number(reader.pragma("freelist_count")) * Number(reader.pragma("page_size")),
  );
  // Opening makes the log's files.
  reserve.releaseForCommit();
  const writer = new SqliteConnection(file);
  // This statement ignores SQLite's own wait, which matters when two processes make the file at once.
  await retryWhileBusy(() => writer.pragma("journal_mode = WAL"));
  writer.pragma("synchronous = FULL");
  // A pruned payload or a replaced secret should not linger in the file's free pages.
  writer.pragma("secure_delete = ON");
  const reader = new SqliteConnection(file);
  for (const connection of [writer, reader]) connection.pragma(`cache_size = -${CACHE_KIB}`);
  writer.pragma(`busy_timeout = ${BLOCKING_WAIT_MS}`);
  const writerDb = kyselyOn(writer);
  const run = (sql: string) => writer.run(sql);

  const insert: Transaction["insert"] = async (table, rows) => writer.insert(table, rows);
  const append: Transaction["append"] = async (entries) => appendEntries(writer, entries);

  let mustEmptyLog = false;
  const eraseDeleted = (): void => {
    mustEmptyLog = true;
    reserve.releaseAll();
  };

  /** Another process's read can prevent it. That is not waited for: it is tried again after the next commit. */
  function emptyLog(): void {
    try {
      mustEmptyLog = writer.pragma("wal_checkpoint(TRUNCATE)") !== 0;
    } catch {
      // The commit has succeeded, and its callers must be told so even on a full disk.
    }
  }

  async function attempt(work: Work, alone: boolean): Promise<Settled> {
    const afterCommit: (() => void)[] = [];
    if (!alone) run("savepoint unit");
    try {
      const value = await work({
        db: writerDb,
        insert,
        append,
        afterCommit: (action) => afterCommit.push(action),
        eraseDeleted,
      });
      return { value, afterCommit };
    } catch (error) {
      // A full disk can end the whole transaction, and take the other units with it.
      if (alone || !writer.inTransaction) throw error;
      run("rollback to unit");
      return { error };
    } finally {
      if (!alone && writer.inTransaction) run("release unit");
    }
  }

  const units = new Batcher<Work, Settled>(async (works) => {
    reserve.releaseForCommit();
    await retryWhileBusy(() => run("begin immediate"));
    try {
      const settled: Settled[] = [];
      for (const work of works) settled.push(await attempt(work, works.length === 1));
      run("commit");
      // Pruning takes many commits in a row, and the reserve is taken back after the last.
      if (mustEmptyLog) emptyLog();
      else reserve.refill();
      return settled;
    } finally {
      if (writer.inTransaction) run("rollback");
    }
  });

  async function transaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    const settled = await units.add(work);
    if ("error" in settled) throw settled.error;
    for (const action of settled.afterCommit) action();
    return settled.value as T;
  }

  /** Entries join one unit until its turn comes. */
  let gathering: { entries: NewEntry[]; committed: Promise<void> } | undefined;
  function gather(): NonNullable<typeof gathering> {
    const entries: NewEntry[] = [];
    const stop = (): void => {
      if (gathering?.entries === entries) gathering = undefined;
    };
    const committed = transaction(() => {
      stop();
      return append(entries);
    });
    // The commit can fail before the unit's turn.
    committed.catch(stop);
    return { entries, committed };
  }

  let ownChanges = 0;

  return {
    kind: "sqlite",
    disk: reserve,
    db: kyselyOn(reader),
    transaction: (work) =>
      transaction((inside) => {
        inside.afterCommit(() => ownChanges++);
        return work(inside);
      }),
    // The pragma counts only other connections' commits.
    revision: () => ownChanges + Number(writer.all("pragma data_version")[0]?.data_version),
    append(entry) {
      gathering ??= gather();
      gathering.entries.push(entry);
      return gathering.committed;
    },
    // SQLite shows a commit only after its sync.
    flush: async () => {},
    async close(): Promise<void> {
      await units.idle();
      reader.close();
      writer.close();
    },
  };
}

/** Waits for another process's lock without holding the thread. */
async function retryWhileBusy(statement: () => unknown): Promise<void> {
  const deadline = performance.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      statement();
      return;
    } catch (error) {
      if (sqliteCode(error) !== "SQLITE_BUSY" || performance.now() > deadline) throw error;
      await sleep(5);
    }
  }
}
