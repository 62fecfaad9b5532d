import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import type { BackupOptions, BackupReport } from "../../hosts/node/backup/backup.js";
import { GrammarError } from "../../kernel/errors.js";
import { backupPath, describeContents, LEFT_OUT, NOT_IN_A_BACKUP, refuseRemote } from "./backups.js";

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
