import type { Command } from "commander";
import { action, type Context, examples, repeated } from "../../doors/cli/command.js";
import { addSettings, SHARED_SETTINGS } from "../settings.js";
import { CLIENT_NAMES } from "./clients/clients.js";
import type { ConnectOptions } from "./connect.js";
import type { ImportMcpOptions } from "./import.js";
import type { SetupOptions } from "./plan.js";

const APPROVE_HELP = "hold these calls for your approval: write, destructive or scope terms";

export function addSetup(program: Command): void {
  program
    .command("setup")
    .description("move your clients' MCP servers in, and leave one entry in each client")
    .option("-y, --yes", "go ahead without asking")
    .option("--dry-run", "only show the plan")
    .option("--project", "also rewrite this folder's own files, which then hold a token")
    .option("--approve <terms>", APPROVE_HELP, repeated)
    .option("--undo", "put back everything that setup has changed")
    .addHelpText(
      "after",
      `
It shows its plan and asks. An entry is replaced only once its server has answered.
${examples("grammar setup", "grammar setup --yes", "grammar setup --undo")}`,
    )
    .action(action(setUp));
}

async function setUp(context: Context<SetupOptions>): Promise<void> {
  if (context.options.undo) await (await import("./undo.js")).undoSetup(context);
  else await (await import("./setup.js")).setUp(context);
}

export function addConnect(program: Command): void {
  const command = program
    .command("connect")
    .description("give an MCP client an entry for this server, with a token of its own")
    .argument("<client>", CLIENT_NAMES.join(", "))
    .option("--write", "put the entry in the client's file, and keep a backup (default: print it)")
    .option("--scope <scope>", "what the token reaches, as for `token mint` (default: act)", repeated)
    .option("--approve <terms>", APPROVE_HELP, repeated)
    .option("--name <name>", "the entry's name (default: grammar)")
    .option("--project", "use the current project's file, in place of the user's")
    .option("--file <path>", "use this file")
    .option("--http", "give the client the server's address, in place of a command")
    .addHelpText(
      "after",
      `
The entry starts the server when none is running.
${examples(
  "grammar connect claude-code --write",
  "grammar connect cursor --scope read --project --write",
  "grammar connect codex --allow-exec --workspace ~/project",
)}`,
    )
    .action(action(connect));
  command.optionsGroup("Settings of the server that the entry starts:");
  addSettings(command, (flag) => !SHARED_SETTINGS.includes(flag));
}

async function connect(context: Context<ConnectOptions>, client: string): Promise<void> {
  const { connectClient } = await import("./connect.js");
  await connectClient(context, client);
}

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
    .option("--machine <name>", "start those that have a command on this joined machine")
    .option("--overwrite", "replace an upstream of the same name, and edits made here")
    .option("--dry-run", "only show the servers; start and store nothing")
    .option("-y, --yes", "start the servers of this folder's own files without asking")
    .addHelpText(
      "after",
      `
Secrets move to the vault, and the files are not changed. A dead server stops no others.
${examples("grammar import mcp", "grammar import mcp .mcp.json --only github --pin")}`,
    )
    .action(action(importMcp));
}

async function importMcp(context: Context<ImportMcpOptions>, files: string[]): Promise<void> {
  await (await import("./import.js")).importMcp(context, files);
}
