import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import type { RestoreOptions } from "../../hosts/node/backup/restore.js";
import { backupPath, describeContents, LEFT_OUT, NOT_IN_A_BACKUP, refuseRemote } from "./backups.js";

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
    .action(action(run));
}

async function run(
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
