import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import type { SetupOptions } from "./plan.js";

export function addSetup(program: Command): void {
  program
    .command("setup")
    .description("move your clients' MCP servers in, and leave one entry in each client")
    .option("-y, --yes", "go ahead without asking")
    .option("--dry-run", "only show the plan")
    .option("--project", "also rewrite this folder's own files, which then hold a token")
    .option("--undo", "put back everything that setup has changed")
    .addHelpText(
      "after",
      `
It shows its plan and asks. An entry is replaced only once its server has answered.
${examples("grammar setup", "grammar setup --yes", "grammar setup --undo")}`,
    )
    .action(action(run));
}

async function run(context: Context<SetupOptions>): Promise<void> {
  if (context.options.undo) await (await import("./undo.js")).undoSetup(context);
  else await (await import("./setup.js")).setUp(context);
}
