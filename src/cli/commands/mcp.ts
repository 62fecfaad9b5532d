import type { Command } from "commander";
import { withQuery } from "../client.js";
import { action, type Context, examples } from "../command.js";
import { asFetch } from "../transport.js";

type McpOptions = { tier?: string; ontology?: string; provider?: string; all?: boolean };

export function addMcp(program: Command): void {
  program
    .command("mcp")
    .description("speak MCP on standard input and output")
    .option("--tier <tier>", "also list this tier's rows as tools")
    .option("--ontology <job>", "also list this job's rows")
    .option("--provider <name>", "also list this provider's rows")
    .option("--all", "list every row")
    .addHelpText(
      "after",
      `
Give this command to an MCP client. Its tool list stays short, and search reaches every row.
${examples("grammar mcp", "grammar mcp --provider github")}`,
    )
    .action(action(relay));
}

async function relay({ options, connection }: Context<McpOptions>): Promise<void> {
  const { tier, ontology, provider, all } = options;
  const { url, headers, send } = await connection();
  const { relayStdio } = await import("../mcp-stdio.js");
  const address = withQuery(`${url}/api/mcp`, { tier, ontology, provider, all: all ? 1 : undefined });
  await relayStdio(asFetch(send), address, headers);
}
