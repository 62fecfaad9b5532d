import type { Command } from "commander";
import { action, type Context, examples } from "../command.js";

export function addKey(program: Command): void {
  program
    .command("key")
    .description("print the owner key")
    .addHelpText(
      "after",
      `
It is TERMINAL_KEY when that is set, and otherwise the data folder's, made on first use.
${examples("export TERMINAL_KEY=$(grammar key)", "grammar key --data ./data")}`,
    )
    .action(action(printKey));
}

async function printKey({ settings, output }: Context): Promise<void> {
  const { DataFolder } = await import("../../node/data-folder.js");
  const key = settings.ownerKey ?? new DataFolder(settings.data).key("owner");
  output.result({ ok: true, key }, () => key);
}
