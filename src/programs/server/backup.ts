import { resolve } from "node:path";
import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { counted } from "../../doors/cli/text.js";
import { announcedServers } from "../../hosts/node/announcements.js";
import type { BackupOptions, BackupReport } from "../../hosts/node/backup/backup.js";
import type { Contents } from "../../hosts/node/backup/file.js";
import type { RestoreOptions } from "../../hosts/node/backup/restore.js";
import type { Ask } from "../../hosts/node/backup/worker-link.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { GrammarError } from "../../kernel/errors.js";
import { numeral } from "../../util/wording.js";
import { withoutLocalhost } from "./connection.js";

/**
 * @reference command backup
 * It neither writes to the database nor migrates it, and leaves no receipt. The file has mode 0600, and is named
 * `FILE.*.partial` until it has been read back. Delete such a file after a crash. `--force` never replaces a file that
 * is not a backup.
 *
 * A Worker's backup takes the owner key, and ends any other that is under way. A Worker that cannot write or start is
 * closed until the backup ends, and that backup needs no write.
 */
export function addBackup(program: Command): void {
  program
    .command("backup")
    .description("save the database to one file, even while it is served")
    .argument("<file>", "the file to write")
    .option("--force", "replace an earlier backup of that name")
    .option("--with-vault-key", "include the vault key, so that the file alone opens every secret")
    .addHelpText(
      "after",
      `
Run it where the database is, or with GRAMMAR_URL naming a server on Cloudflare. A restore needs the vault key too.
${LEFT_OUT}
${examples("grammar backup monday.backup", "grammar backup latest.backup --force")}`,
    )
    .action(action(backup));
}

async function backup(context: Context<BackupOptions>, file: string): Promise<void> {
  const { settings, options, output } = context;
  const worker = await workerNamed(context);
  const { backUp } = await import("../../hosts/node/backup/backup.js");
  const report = await backUp(settings, backupPath(file), options, (text) => output.progress(text), worker);
  const { foreign_tables, chain } = report;
  output.report(
    { ...report, not_included: NOT_IN_A_BACKUP },
    () =>
      [
        `Backed up to ${report.file}: ${describeContents(report)}`,
        describeKey(report.vault_key),
        LEFT_OUT,
        ...(foreign_tables.length > 0
          ? [`Nor are tables that grammar did not make: ${foreign_tables.join(", ")}.`]
          : []),
      ].join("\n"),
    chain.fault
      ? new GrammarError(
          "invalid",
          `The backup was written, but the database's chain does not verify. ${chain.fault.message}`,
          "Keep your earlier backups, and see `grammar audit verify --payloads`.",
        )
      : undefined,
  );
}

function describeKey({ included, place }: BackupReport["vault_key"]): string {
  if (included) return "The vault key is in the backup: whoever has the file can read every secret.";
  return `The vault key is not in the backup, and a restore needs it. ${
    place
      ? `It is in ${place}: keep a copy apart from the backup.`
      : "It was not found here: make sure that you have it."
  }`;
}

/**
 * @reference command restore
 * The target is a data folder with no `grammar.db` and no running server, or a PostgreSQL database with no tables in
 * the role's current schema. The vault key is `GRAMMAR_VAULT_KEY`, or else the target's `vault.key`. With neither,
 * that file is written from a backup made `--with-vault-key`, or from the saved key of a Worker that you deployed. A
 * different key is never overwritten.
 *
 * A Worker takes the owner key, and must be unused, apart from signing in and reading. Secrets are encrypted afresh
 * under its own vault key. If the restore is cut off, as by the daily allowance, run it again to go on. Until it
 * finishes or is cancelled, the Worker refuses every call. Tokens go on working, but clients log in again and machines
 * join the new address.
 */
export function addRestore(program: Command): void {
  program
    .command("restore")
    .description("fill an empty data folder, PostgreSQL database or Worker from a backup")
    .argument("[file]", "a file that `grammar backup` wrote")
    .option("--allow-broken-chain", "restore it even if its chain does not verify")
    .option("--cancel", "empty a Worker whose restore was cut off")
    .addHelpText(
      "after",
      `
Unless the backup holds its vault key, first copy vault.key into the data folder, or set GRAMMAR_VAULT_KEY.
With GRAMMAR_URL naming an unused server on Cloudflare, it fills that.
${examples(
  "grammar restore monday.backup --data ./restored",
  "grammar restore monday.backup --database-url postgres://grammar@localhost/grammar",
)}`,
    )
    .action(action(restoreBackup));
}

async function restoreBackup(
  context: Context<RestoreOptions & { cancel?: boolean }>,
  file = "",
): Promise<void> {
  const { settings, options, output, commandLine } = context;
  const worker = await workerNamed(context);
  if (options.cancel) return cancelRestore(context, worker);
  if (worker) return restoreIntoWorker(context, worker, backupPath(file));
  const { restore } = await import("../../hosts/node/backup/restore.js");
  const report = await restore(settings, backupPath(file), options, (text) => output.progress(text));
  const { vault_key } = report;
  output.report({ ...report, not_included: NOT_IN_A_BACKUP }, () =>
    [
      ...describeRestore(report),
      vault_key.written
        ? `The backup's vault key is now in ${vault_key.place}.`
        : `The vault key in ${vault_key.place} is the right one, and the server needs it there.`,
      `${LEFT_OUT} Without an owner.key or TERMINAL_KEY, the server makes a new owner key.`,
      TOKENS_RETURN,
      `Next: ${commandLine("serve")}`,
    ].join("\n"),
  );
}

const FREE_ROWS_A_DAY = 100_000;

async function restoreIntoWorker(
  { settings, options, output }: Context<RestoreOptions>,
  worker: Ask,
  file: string,
): Promise<void> {
  const { restoreWorker } = await import("../../hosts/node/backup/restore-worker.js");
  const onEstimate = (rows: number): void =>
    output.note(
      `This writes about ${numeral(rows)} rows, indexes included. Cloudflare's free plan allows ${numeral(FREE_ROWS_A_DAY)} a day: if they run out, the same command goes on after 00:00 UTC.`,
    );
  const report = await restoreWorker(settings, worker, file, { ...options, onEstimate }, (text) =>
    output.progress(text),
  );
  output.report({ ...report, not_included: NOT_IN_A_BACKUP }, () =>
    [
      ...describeRestore(report),
      `The Worker keeps its own keys${report.vault_key.resealed ? ", and the secrets are now sealed under its vault key" : ""}.`,
      LEFT_OUT,
      TOKENS_RETURN,
      "Next: Give clients and machines the new address. `grammar status` names rows that now need a machine.",
    ].join("\n"),
  );
}

async function cancelRestore({ output }: Context, worker: Ask | undefined): Promise<void> {
  if (!worker) {
    throw new GrammarError(
      "bad_request",
      "Only a Worker keeps a restore that was cut off.",
      "Set GRAMMAR_URL to its address.",
    );
  }
  const { cancelled } = await worker("cancel", {});
  output.result({ ok: true, cancelled }, () =>
    cancelled ? "The restore is cancelled, and the server is empty." : "No restore is under way.",
  );
}

const describeRestore = (report: Contents & { migrated_to: number }): string[] => [
  `Restored the backup of ${report.created_at}: ${describeContents(report)}`,
  ...(report.format < report.migrated_to
    ? [`It was migrated from format ${report.format} to ${report.migrated_to}.`]
    : []),
];

const TOKENS_RETURN = "Tokens that were revoked or used up since the backup work again.";

const NOT_IN_A_BACKUP = [
  "the owner key",
  "workspace files",
  "upstreams' folders",
  "the embeddings model",
  "run journals",
];

const LEFT_OUT = `Not in a backup: ${NOT_IN_A_BACKUP.join(", ")}.`;

/** These commands open the database themselves, unless GRAMMAR_URL names another server. That must be a Worker. */
async function workerNamed({ settings, options, env, connection }: Context): Promise<Ask | undefined> {
  const { data, databaseUrl } = settings;
  const folder = new DataFolder(data);
  const named = withoutLocalhost(env.GRAMMAR_URL?.trim().replace(/\/+$/, "") ?? "");
  if (!databaseUrl && (!named || named === folder.move()?.url)) folder.refuseIfMoved();
  if (!named || announcedServers(data, databaseUrl).some(({ url }) => url === named)) return undefined;
  if (databaseUrl || "data" in options) {
    throw new GrammarError(
      "bad_request",
      `GRAMMAR_URL names another server than the one on this ${databaseUrl ? "database" : "data folder"}.`,
      `Unset GRAMMAR_URL to work where the database is, or leave out ${databaseUrl ? "--database-url (and GRAMMAR_DATABASE_URL)" : "--data"} to work on a Worker.`,
    );
  }
  const ask = (await import("../../hosts/node/backup/worker-link.js")).askWorker(await connection());
  await ask("hello", {});
  return ask;
}

function backupPath(file: string): string {
  if (file !== "-" && file !== "") return resolve(file);
  const message = file ? "A backup is a file, and cannot go through a pipe." : "No file was named.";
  throw new GrammarError("bad_request", message, "Name a file.");
}

const describeContents = ({ rows, tables, chain }: Contents): string =>
  `${counted(rows, "row")} in ${counted(tables, "table")}. ${
    chain.fault
      ? `The chain does NOT verify. ${chain.fault.message}`
      : `The chain verifies through entry ${chain.entries}.`
  }`;
