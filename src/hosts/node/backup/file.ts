import { closeSync, openSync, readSync, statSync } from "node:fs";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { sha256 } from "../../../kernel/hash.js";
import { parseStored } from "../../../kernel/json.js";
import { type StoredVerdict, verifyLatest } from "../../../kernel/ledger/verify.js";
import { FORMAT } from "../../../kernel/store/migrate.js";
import { type CopiedTable, checkCopy } from "./copy.js";
import { type Link, type Progress, SqliteLink } from "./link.js";

/** "grbk", in the header's field for the program that a SQLite file belongs to. */
const APPLICATION_ID = 0x6772626b;
const APPLICATION_ID_AT = 68;
/** The version of the manifest and its digests. The tables have a format number of their own. */
const LAYOUT = 1;

/**
 * @reference format Backup file
 * A backup is an uncompressed SQLite database with the server's tables, so `sqlite3 -readonly` can look inside. One
 * more table, `backup_manifest`, has the format, the time, and each table's row count and digest.
 */
export interface Manifest {
  format: number;
  created_at: string;
  tables: CopiedTable[];
  vault_key?: string;
}

export function writeManifest({ connection }: SqliteLink, manifest: Manifest): void {
  const text = JSON.stringify(manifest);
  connection.exec("create table backup_manifest (manifest text not null, hash text not null)");
  connection.prepare("insert into backup_manifest values (?, ?)").run([text, sha256(text)]);
  connection.pragma(`application_id = ${APPLICATION_ID}`);
  connection.pragma(`user_version = ${LAYOUT}`);
}

/** Checks only the header, so a damaged backup counts too. */
export function isBackup(file: string): boolean {
  if (!statSync(file).isFile()) return false;
  const id = Buffer.alloc(4);
  const descriptor = openSync(file, "r");
  try {
    readSync(descriptor, id, 0, id.length, APPLICATION_ID_AT);
  } finally {
    closeSync(descriptor);
  }
  return id.readUInt32BE() === APPLICATION_ID;
}

export type OpenBackup = { link: SqliteLink; manifest: Manifest };

/** Opens a backup that this version can restore, once every row has matched the manifest. */
export async function openBackup(file: string, progress: Progress): Promise<OpenBackup> {
  if (!statSync(file, { throwIfNoEntry: false }))
    throw new GrammarError(
      "not_found",
      `There is no file ${file}.`,
      "Name a file that `grammar backup` wrote.",
    );
  if (!isBackup(file)) {
    throw new GrammarError(
      "invalid",
      `${file} is not a backup of grammar.`,
      "Name a file that `grammar backup` wrote, unpacked if it was compressed. A copied grammar.db needs no restore: put it in a data folder.",
    );
  }
  const link = new SqliteLink(file, { readOnly: true });
  try {
    // Holds the file as it is now, from the check to the end of the copy.
    await link.run("begin");
    const manifest = readManifest(link, file);
    await checkCopy(link, manifest.tables, progress);
    return { link, manifest };
  } catch (error) {
    await link.close();
    if (error instanceof GrammarError) throw error;
    throw new GrammarError(
      "invalid",
      `${file} is cut short or damaged: ${messageOf(error)}.`,
      "Copy it again, or use another backup. Nothing was restored.",
    );
  }
}

function readManifest({ connection }: SqliteLink, file: string): Manifest {
  const header = (field: string): number => Number(connection.pragma(field));
  const newer = (what: string): GrammarError =>
    new GrammarError("unavailable", `${file} ${what}.`, "Upgrade grammar. Nothing was restored.");
  if (header("user_version") > LAYOUT) throw newer("was written by a newer version of grammar");
  if (statSync(file).size < header("page_count") * header("page_size")) throw new Error("its end is missing");
  const [stored] = connection.all<{ manifest: string; hash: string }>("select * from backup_manifest");
  if (!stored || sha256(stored.manifest) !== stored.hash)
    throw new Error("its manifest does not match its hash");
  const manifest = parseStored<Manifest>(stored.manifest);
  if (manifest.format > FORMAT)
    throw newer(`is at format ${manifest.format}, and this version of grammar knows only ${FORMAT}`);
  return manifest;
}

export type Contents = {
  format: number;
  created_at: string;
  tables: number;
  rows: number;
  chain: { entries: number; head_hash: string; fault: StoredVerdict["fault"] };
};

/** Verifies the whole chain and its payloads, and sums up what the database holds. */
export async function surveyContents(
  { db }: Link,
  { format, created_at, tables }: Manifest,
  progress: Progress,
): Promise<Contents> {
  const started = Date.now();
  const ticker = setInterval(
    () => progress(`Verifying the chain (${Math.round((Date.now() - started) / 1000)} s)`),
    1000,
  );
  const { through, head_hash, fault } = await verifyLatest(
    db,
    Number.MAX_SAFE_INTEGER,
    new AbortController().signal,
  ).finally(() => clearInterval(ticker));
  const rows = tables.reduce((sum, table) => sum + table.rows, 0);
  return { format, created_at, tables: tables.length, rows, chain: { entries: through, head_hash, fault } };
}
