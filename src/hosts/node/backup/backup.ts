import { existsSync, statSync } from "node:fs";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { FORMAT, migrateTo, readFormat } from "../../../kernel/store/migrate.js";
import { now } from "../../../util/time.js";
import { announcedServers } from "../announcements.js";
import { DataFolder } from "../data-folder.js";
import type { Settings } from "../settings.js";
import { checkCopy, copyOut } from "./copy.js";
import { writeDatabase } from "./draft.js";
import { type Contents, isBackup, surveyContents, writeManifest } from "./file.js";
import type { Link, Progress, Source } from "./link.js";
import { SqliteLink } from "./link.js";
import { keyThatOpens } from "./vault-key.js";
import { type Ask, readWorker } from "./worker-link.js";

export interface BackupOptions {
  force?: boolean;
  withVaultKey?: boolean;
}

export type BackupReport = Contents & {
  file: string;
  bytes: number;
  /** `place` is where the key is on this machine, if it is here at all. */
  vault_key: { included: boolean; place: string | null };
  /** In the database, but made by no migration. */
  foreign_tables: string[];
};

export async function backUp(
  settings: Settings,
  file: string,
  options: BackupOptions,
  progress: Progress,
  worker?: Ask,
): Promise<BackupReport> {
  let source: Source | undefined;
  try {
    checkDestination(file, options);
    const snapshot = worker ? await readWorker(worker) : await snapshotOf(await openDatabase(settings));
    source = snapshot;
    const report = await writeDatabase(file, { replace: options.force === true }, (draft) =>
      fill(draft, snapshot, settings, options, progress),
    );
    return { file, bytes: statSync(file).size, ...report };
  } catch (error) {
    if (error instanceof GrammarError) throw error;
    throw new GrammarError(
      "unavailable",
      `No backup was made: ${messageOf(error)}`,
      `Check that the database can be read, and that the folder of ${file} exists, can be written and has room.`,
    );
  } finally {
    await source?.close();
  }
}

function checkDestination(file: string, { force }: BackupOptions): void {
  const existing = statSync(file, { throwIfNoEntry: false });
  if (!existing) return;
  // A mistyped path must not replace the database itself, or a key.
  if (!(existing.isFile() && existing.size === 0) && !isBackup(file))
    throw new GrammarError("exists", `${file} exists, and is not a backup.`, "Name a new file.");
  if (!force)
    throw new GrammarError("exists", `${file} exists.`, "Name a new file, or add --force to replace it.");
}

async function snapshotOf(link: Link): Promise<Source> {
  await link.run(link.kind === "postgres" ? "begin isolation level repeatable read read only" : "begin");
  let closing: Promise<void> | undefined;
  return {
    format: () => readFormat(link.db),
    tableNames: () => link.tableNames(),
    scan: (table, visit) => link.scan(table, visit),
    close: () => (closing ??= link.close()),
  };
}

async function openDatabase({ data, databaseUrl }: Settings): Promise<Link> {
  if (databaseUrl) return (await import("./postgres-link.js")).linkPostgres(databaseUrl);
  const folder = new DataFolder(data);
  if (announcedServers(data)[0]?.database) {
    throw new GrammarError(
      "bad_request",
      `The server on ${data} keeps its data in PostgreSQL.`,
      "Give this command the same --database-url (or GRAMMAR_DATABASE_URL).",
    );
  }
  if (!existsSync(folder.databaseFile)) throw nothingToBackUp(`There is no database in ${data}.`);
  return new SqliteLink(folder.databaseFile, { readOnly: true });
}

const nothingToBackUp = (message: string): GrammarError =>
  new GrammarError("not_found", message, "Give this command the server's own --data or --database-url.");

/** The migrations make the file's tables, so whatever a later one adds is copied too. */
async function fill(
  draft: SqliteLink,
  source: Source,
  settings: Settings,
  { withVaultKey = false }: BackupOptions,
  progress: Progress,
): Promise<Omit<BackupReport, "file" | "bytes">> {
  const created_at = now();
  const present = await source.tableNames();
  if (!present.includes("migrations")) throw nothingToBackUp("No server has used this database.");
  const format = await source.format();
  if (format > FORMAT) {
    throw new GrammarError(
      "unavailable",
      `The server is at format ${format}, and this version of grammar knows only ${FORMAT}.`,
      "Upgrade grammar.",
    );
  }
  await draft.run("begin");
  await migrateTo(format, draft);
  const tables = await copyOut(source, draft, progress);
  await source.close();
  const key = await keyThatOpens(draft.db, settings);
  if (withVaultKey && !key) {
    throw new GrammarError(
      "invalid",
      "The vault key of this database is not here, so it cannot be included.",
      "Set GRAMMAR_VAULT_KEY to it, give the server's own --data, or leave out --with-vault-key.",
    );
  }
  const manifest = { format, created_at, tables, vault_key: withVaultKey ? key?.key : undefined };
  writeManifest(draft, manifest);
  await draft.run("commit");
  await checkCopy(draft, tables, progress);
  return {
    ...(await surveyContents(draft, manifest, progress)),
    vault_key: { included: withVaultKey, place: key?.place ?? null },
    foreign_tables: present.filter((name) => !tables.some((table) => table.name === name)),
  };
}
