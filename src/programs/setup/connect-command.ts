import type { Command } from "commander";
import { action, type Context, examples, repeated } from "../../doors/cli/command.js";
import { addSettings, SHARED_SETTINGS } from "../settings.js";
import { CLIENT_NAMES } from "./clients/clients.js";
import type { ConnectOptions } from "./clients/connect.js";

export function addConnect(program: Command): void {
  const command = program
    .command("connect")
    .description("give an MCP client an entry for this server, with a token of its own")
    .argument("<client>", CLIENT_NAMES.join(", "))
    .option("--write", "put the entry in the client's file, and keep a backup (default: print it)")
    .option("--scope <scope>", "what the token reaches, as for `token mint` (default: act)", repeated)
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
  const { connectClient } = await import("./clients/connect.js");
  await connectClient(context, client);
}
