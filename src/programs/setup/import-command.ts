import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import type { ImportMcpOptions } from "./import.js";

export function addImportMcp(group: Command): void {
  group
    .command("mcp")
    .description("make a row of each tool of the MCP servers in clients' configuration files")
    .argument("[file...]", "JSON or TOML; with none, the clients' own files are found")
    .option("--only <names...>", "just the servers with these names")
    .option("--pin", "hold later changes to their tools for the owner's approval")
    .option("--per-caller", "give each caller a session of its own")
    .option("--tier <tier>", "core, standard or deep, for every row")
    .option("--ontology <job>", "the job of every row")
    .option("--overwrite", "replace an upstream of the same name, and edits made here")
    .option("--dry-run", "only show the servers; start and store nothing")
    .option("-y, --yes", "start the servers of this folder's own files without asking")
    .addHelpText(
      "after",
      `
Secrets move to the vault, and the files are not changed. A dead server stops no others.
${examples("grammar import mcp", "grammar import mcp .mcp.json --only github --pin")}`,
    )
    .action(action(run));
}

async function run(context: Context<ImportMcpOptions>, files: string[]): Promise<void> {
  await (await import("./import.js")).importMcp(context, files);
}
