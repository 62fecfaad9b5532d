import { resolve } from "node:path";
import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { counted } from "../../doors/cli/text.js";
import type { BackupOptions, BackupReport } from "../../hosts/node/backup/backup.js";
import type { Contents } from "../../hosts/node/backup/file.js";
import type { RestoreOptions } from "../../hosts/node/backup/restore.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import type { Settings } from "../../hosts/node/settings.js";
import { GrammarError } from "../../kernel/errors.js";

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
Run it where the database is. A restore needs the vault key too.
${LEFT_OUT}
${examples("grammar backup monday.backup", "grammar backup latest.backup --force")}`,
    )
    .action(action(backup));
}

async function backup({ settings, options, output }: Context<BackupOptions>, file: string): Promise<void> {
  refuseRemote("backup", settings, process.env);
  const { backUp } = await import("../../hosts/node/backup/backup.js");
  const report = await backUp(settings, backupPath(file), options, (text) => output.progress(text));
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

export function addRestore(program: Command): void {
  program
    .command("restore")
    .description("fill an empty data folder or PostgreSQL database from a backup")
    .argument("<file>", "a file that `grammar backup` wrote")
    .option("--allow-broken-chain", "restore it even if its chain does not verify")
    .addHelpText(
      "after",
      `
Unless the backup holds its vault key, first copy vault.key into the data folder, or set GRAMMAR_VAULT_KEY.
${examples(
  "grammar restore monday.backup --data ./restored",
  "grammar restore monday.backup --database-url postgres://grammar@localhost/grammar",
)}`,
    )
    .action(action(restoreBackup));
}

async function restoreBackup(
  { settings, options, output, commandLine }: Context<RestoreOptions>,
  file: string,
): Promise<void> {
  refuseRemote("restore", settings, process.env);
  const { restore } = await import("../../hosts/node/backup/restore.js");
  const report = await restore(settings, backupPath(file), options, (text) => output.progress(text));
  const { format, migrated_to, vault_key } = report;
  output.report({ ...report, not_included: NOT_IN_A_BACKUP }, () =>
    [
      `Restored the backup of ${report.created_at}: ${describeContents(report)}`,
      ...(format < migrated_to ? [`It was migrated from format ${format} to ${migrated_to}.`] : []),
      vault_key.written
        ? `The vault key came from the backup, and is now in ${vault_key.place}.`
        : `The vault key in ${vault_key.place} is the right one, and the server needs it there.`,
      `${LEFT_OUT} Without an owner.key or TERMINAL_KEY, the server makes a new owner key.`,
      "Tokens that were revoked or used up since the backup work again.",
      `Next: ${commandLine("serve")}`,
    ].join("\n"),
  );
}

const NOT_IN_A_BACKUP = ["the owner key", "workspace files", "upstreams' folders", "run journals"];

const LEFT_OUT = `Not in a backup: ${NOT_IN_A_BACKUP.join(", ")}.`;

/** These commands open the database themselves, so with another server named they would work on the wrong data. */
function refuseRemote(command: string, { data, databaseUrl }: Settings, env: NodeJS.ProcessEnv): void {
  const folder = new DataFolder(data);
  if (!databaseUrl) folder.refuseIfMoved();
  const named = env.GRAMMAR_URL?.trim().replace(/\/+$/, "").replace("//localhost:", "//127.0.0.1:");
  if (!named || named === folder.runningServer(databaseUrl)) return;
  throw new GrammarError(
    "bad_request",
    `GRAMMAR_URL names another server, and \`grammar ${command}\` must be run where the database is.`,
    "Run it on the server's machine, or give it --database-url, with GRAMMAR_URL unset.",
  );
}

function backupPath(file: string): string {
  if (file !== "-" && file !== "") return resolve(file);
  throw new GrammarError("bad_request", "A backup is a file, and cannot go through a pipe.", "Name a file.");
}

const describeContents = ({ rows, tables, chain }: Contents): string =>
  `${counted(rows, "row")} in ${counted(tables, "table")}. ${
    chain.fault
      ? `The chain does NOT verify. ${chain.fault.message}`
      : `The chain verifies through entry ${chain.entries}.`
  }`;
