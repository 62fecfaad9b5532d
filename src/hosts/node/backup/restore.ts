import { existsSync, rmSync } from "node:fs";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { listNodesAsGone } from "../../../kernel/ledger/nodes.js";
import { excludeMigrations, FORMAT, migrateTo } from "../../../kernel/store/migrate.js";
import { announcedServers } from "../announcements.js";
import { DataFolder } from "../data-folder.js";
import type { Settings } from "../settings.js";
import { checkCopy, copyIn } from "./copy.js";
import { writeDatabase } from "./draft.js";
import { type Contents, type OpenBackup, openBackup, surveyContents } from "./file.js";
import { type Link, type Progress, removeSeedRows } from "./link.js";
import { keyForRestore } from "./vault-key.js";

export interface RestoreOptions {
  allowBrokenChain?: boolean;
}

export type RestoreReport = Contents & {
  migrated_to: number;
  vault_key: { written: boolean; place: string };
};

export async function restore(
  settings: Settings,
  file: string,
  options: RestoreOptions,
  progress: Progress,
): Promise<RestoreReport> {
  const folder = new DataFolder(settings.data);
  let backup: OpenBackup | undefined;
  let writtenKey: string | undefined;
  try {
    refuseUsedFolder(folder, settings.databaseUrl);
    backup = await openBackup(file, progress);
    const { link, manifest } = backup;
    const key = await keyForRestore(link.db, manifest.vault_key, settings);
    const contents = await withEmptyTarget(folder, settings.databaseUrl, async (target) => {
      const found = await fillFrom({ link, manifest }, target, options, progress);
      // Before the commit, so that the data is never there without its key.
      if (key.isNew) {
        folder.writeKeyOnce(key.place, key.key);
        writtenKey = key.place;
      }
      return found;
    });
    return { ...contents, migrated_to: FORMAT, vault_key: { written: key.isNew, place: key.place } };
  } catch (error) {
    if (writtenKey) rmSync(writtenKey, { force: true });
    if (error instanceof GrammarError) throw error;
    throw new GrammarError(
      "unavailable",
      `Nothing was restored: ${messageOf(error)}`,
      settings.databaseUrl
        ? "Check that the backup can be read, and that --database-url names a database whose role may create tables."
        : `Check that the backup can be read, and that ${folder.path} has room.`,
    );
  } finally {
    await backup?.link.close();
  }
}

/** Makes an empty database what the backup holds, at the current format, and verifies its chain. */
export async function fillFrom(
  { link, manifest }: OpenBackup,
  target: Link,
  { allowBrokenChain }: RestoreOptions,
  progress: Progress,
): Promise<Contents> {
  await migrateTo(manifest.format, target);
  for (const table of manifest.tables) await removeSeedRows(target, table);
  await copyIn(link, target, manifest.tables, progress);
  await checkCopy(target, manifest.tables, progress);
  await migrateTo(FORMAT, target);
  await listNodesAsGone(target.db);
  const found = await surveyContents(target, manifest, progress);
  if (found.chain.fault && !allowBrokenChain) {
    throw new GrammarError(
      "invalid",
      `The chain in this backup does not verify. ${found.chain.fault.message}`,
      "Use an earlier backup, or add --allow-broken-chain to restore it as it is. Nothing was restored.",
    );
  }
  return found;
}

function refuseUsedFolder(folder: DataFolder, databaseUrl: string | undefined): void {
  const [running] = announcedServers(folder.path, databaseUrl);
  if (running) {
    throw new GrammarError(
      "exists",
      `A server is running on this data, at ${running.url}.`,
      "Restore into an empty folder with --data, or an empty database with --database-url.",
    );
  }
  // SQLite would apply a log that was left behind to the restored file.
  const used = ["", "-wal", "-journal"]
    .map((end) => folder.databaseFile + end)
    .find((file) => existsSync(file));
  if (used && !databaseUrl) {
    throw new GrammarError(
      "exists",
      `${folder.path} already has data: ${used}.`,
      "Restore into an empty folder with --data, or move the grammar.db files away first.",
    );
  }
}

/** Nothing of the work can be seen until all of it is done. */
async function withEmptyTarget<T>(
  folder: DataFolder,
  databaseUrl: string | undefined,
  work: (target: Link) => Promise<T>,
): Promise<T> {
  const inTransaction = async (target: Link): Promise<T> => {
    await target.run("begin");
    await excludeMigrations(target);
    const [table] = await target.tableNames();
    if (table) {
      throw new GrammarError(
        "exists",
        `The database already has data, such as the table ${table}.`,
        "Create an empty database, and name it with --database-url.",
      );
    }
    const value = await work(target);
    await target.run("commit");
    return value;
  };
  if (!databaseUrl) {
    folder.prepare();
    return writeDatabase(folder.databaseFile, { replace: false }, inTransaction);
  }
  const target = await (await import("./postgres-link.js")).linkPostgres(databaseUrl);
  return inTransaction(target).finally(() => target.close());
}
