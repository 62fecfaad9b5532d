import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { sha256 } from "../../../kernel/hash.js";
import { FORMAT } from "../../../kernel/store/migrate.js";
import { sealedSigningKey } from "../../../kernel/vault/vault.js";
import type { Settings } from "../settings.js";
import { type CopiedTable, checkCopy, copyIn, describeTable } from "./copy.js";
import { type Contents, openBackup } from "./file.js";
import { type Progress, SqliteLink } from "./link.js";
import { fillFrom, type RestoreOptions } from "./restore.js";
import { keyThatOpens } from "./vault-key.js";
import { type Ask, readWorker, writeWorker } from "./worker-link.js";

export type WorkerRestoreReport = Contents & { migrated_to: number; vault_key: { resealed: boolean } };

export interface WorkerRestoreOptions extends RestoreOptions {
  /** Told how many rows Cloudflare will count as written, before the first is. */
  onEstimate(rows: number): void;
}

/** Restores into a temporary database here, which migrates and verifies it, and then copies that to the Worker. */
export async function restoreWorker(
  settings: Settings,
  ask: Ask,
  file: string,
  options: WorkerRestoreOptions,
  progress: Progress,
): Promise<WorkerRestoreReport> {
  const backup = await openBackup(file, progress);
  const { manifest } = backup;
  // SQLite makes a private file for a database with no name, and removes it however this process ends.
  const copy = new SqliteLink("");
  try {
    await copy.run("begin");
    const contents = await fillFrom(backup, copy, options, progress);
    // The same backup must give the same rows, or a restore that was cut off could not be taken up.
    await copy.db
      .updateTable("migrations")
      .set({ applied_at: manifest.created_at })
      .where("version", ">", manifest.format)
      .execute();
    const tables: CopiedTable[] = [];
    for (const table of await copy.tables()) tables.push(await describeTable(copy, table, progress));
    const vault_key = manifest.vault_key ?? (await keyThatOpens(copy.db, settings))?.key;
    const restore = sha256(JSON.stringify(tables));
    const signing_key = await sealedSigningKey(copy.db);
    options.onEstimate(rowsAndIndexEntries(copy, tables));
    const { done } = await ask("restore", { restore, format: FORMAT, signing_key, vault_key });
    try {
      await copyIn(copy, writeWorker(ask, restore, done), tables, progress);
      const written = await readWorker(ask, restore);
      await checkCopy(written, tables, progress).finally(() => written.close());
      const { resealed } = await ask("finish", { restore, vault_key });
      return { ...contents, migrated_to: FORMAT, vault_key: { resealed } };
    } catch (error) {
      throw new GrammarError(
        "unavailable",
        `The restore was cut off. ${messageOf(error)}`,
        `${error instanceof GrammarError ? `${error.fix} ` : ""}The same command goes on from where this one stopped, and until then the server takes no calls. \`grammar restore --cancel\` empties it instead.`,
      );
    }
  } catch (error) {
    if (error instanceof GrammarError) throw error;
    throw new GrammarError(
      "unavailable",
      `Nothing was restored: ${messageOf(error)}`,
      "Check that the backup can be read, and that the temporary folder has room for a copy of it.",
    );
  } finally {
    await Promise.all([copy.close(), backup.link.close()]);
  }
}

function rowsAndIndexEntries({ connection }: SqliteLink, tables: CopiedTable[]): number {
  connection.exec("analyze");
  const indexes = connection.all<{ stat: string }>("select stat from sqlite_stat1 where idx is not null");
  return [...tables.map(({ rows }) => rows), ...indexes.map(({ stat }) => Number.parseInt(stat, 10))].reduce(
    (sum, rows) => sum + rows,
  );
}
