import type { Command } from "commander";
import { withQuery } from "../../client/client.js";
import { asFetch } from "../../client/transport.js";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { Relay } from "../../doors/mcp/relay/relay.js";
import { messageOf } from "../../kernel/errors.js";
import { stringifyJson } from "../../kernel/json.js";
import { linesOf } from "../../util/lines.js";
import { keepJoined } from "../service/control.js";
import { connectOrStart, remoteServer } from "./connection.js";

type McpOptions = {
  tier?: string;
  ontology?: string;
  provider?: string;
  row?: string;
  allowed?: string;
  all?: boolean;
  inProcess?: boolean;
};

/**
 * @reference command mcp
 * This relays to the [MCP endpoint](formats.md#mcp-endpoint). With no server running, it starts the installed service,
 * or else a server in the background, on a free port if the usual one is taken. Clients share that server, with the
 * settings of the entry that came first. If it dies, the next message starts it again. A call that was under way
 * fails, and is not repeated.
 */
export function addMcp(program: Command): void {
  program
    .command("mcp")
    .description("speak MCP on standard input and output")
    .option("--tier <tier>", "also list this tier's rows as tools")
    .option("--ontology <job>", "also list this job's rows")
    .option("--provider <name>", "also list this provider's rows")
    .option("--row <keys>", "also list these rows")
    .option("--allowed <terms>", "also list DISPATCH_ALLOWED, which runs only the rows of this scope")
    .option("--all", "list every row")
    .option("--in-process", "with no server running, work on the data folder and start none")
    .addHelpText(
      "after",
      `
Give this command to an MCP client. Its tool list stays short, and search reaches every row.
With no server running it starts one, which stays until \`grammar stop\`.
${examples("grammar mcp", "grammar mcp --provider github")}`,
    )
    .action(action(relay));
}

async function relay({ options, settings, connection, output }: Context<McpOptions>): Promise<void> {
  const { tier, ontology, provider, row, allowed, all } = options;
  const remote = remoteServer(settings, process.env);
  if (remote) await keepJoined(settings.data, remote).catch((error) => output.note(messageOf(error)));
  const startsNone = options.inProcess || remote || process.env.GRAMMAR_URL?.trim();
  const { url, headers, send } = await (startsNone ? connection() : connectOrStart(settings, process.env));
  const address = withQuery(`${url}/api/mcp`, {
    tier,
    ontology,
    provider,
    row,
    allowed,
    all: all ? 1 : undefined,
  });
  await relayStdio(asFetch(send), address, headers);
}

/** Serves MCP on standard input and output by relaying to the HTTP door, until input ends and all is answered. */
async function relayStdio(
  send: (request: Request) => Promise<Response>,
  url: string,
  headers: Record<string, string>,
): Promise<void> {
  const relay = new Relay({ send, url, headers }, (message) => {
    process.stdout.write(`${stringifyJson(message)}\n`);
  });
  // A client that has closed its end can be told nothing more, but its calls still finish.
  process.stdout.on("error", () => {});
  for await (const line of linesOf(process.stdin)) {
    if (line.trim() !== "") relay.accept(line);
  }
  await relay.drain();
  await new Promise((resolve) => process.stdout.write("", resolve));
}
