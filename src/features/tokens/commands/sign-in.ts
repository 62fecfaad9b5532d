import type { Command } from "commander";
import { Client } from "../../../client/client.js";
import { openBrowser } from "../../../doors/cli/browser.js";
import { action, type Context, examples, repeated } from "../../../doors/cli/command.js";
import { secondsOf, table } from "../../../doors/cli/text.js";
import { PRESETS } from "../../../kernel/authority/presets.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isLoopback } from "../../../util/loopback.js";

export function addOpen(program: Command): void {
  program
    .command("open")
    .description("open the console as the owner, with a one-time link")
    .option("--print", "only print the link")
    .addHelpText("after", examples("grammar open", "grammar open --print"))
    .action(action(open));
}

export function addSignInCommands(token: Command): void {
  token
    .command("invite")
    .description("give a person a token, and print a link that signs them in with it")
    .argument("<name>", "their name, for receipts and lists")
    .argument("<scope...>", "viewer, member or approver, and any other scope terms")
    .option("--ttl <time>", "how long their token lasts, such as 90d (default: for ever)", secondsOf)
    .option("--approve <terms>", "which of their calls wait: write, destructive, or scope terms", repeated)
    .addHelpText(
      "after",
      `
${table(Object.entries(PRESETS).map(([name, { about }]) => [name, about]))}
${examples("grammar token invite Dana member", "grammar token invite Sam approver except:provider:stripe")}`,
    )
    .action(action(invite));
  token
    .command("link")
    .description("print a link that signs one browser in with a token")
    .argument("<id>", "its id, which starts tok_, or its name")
    .addHelpText("after", examples("grammar token link Dana"))
    .action(action(link));
}

/** A link holds the server's address, so a command cannot make one by itself. */
async function runningServer({ host, commandLine }: Context<object>): Promise<Client> {
  const running = await host.connectToRunning();
  if (running) return new Client(async () => running);
  throw new GrammarError(
    "unavailable",
    "No server is running, and a browser needs one.",
    `Start it with \`${commandLine("serve")}\`, or set GRAMMAR_URL.`,
  );
}

async function open(context: Context<{ print?: boolean }>): Promise<void> {
  const { env, options, output } = context;
  const link = await (await runningServer(context)).call("SESSION_LINK");
  output.result(link, () => link.url);
  if (output.json) return;
  output.note(`The link signs one browser in as the owner, once, until ${link.expires_at}.`);
  if (!options.print && output.stdout.isTTY) openBrowser(link.url, env);
}

async function invite(
  context: Context<{ ttl?: number; approve?: string[] }>,
  name: string,
  words: string[],
): Promise<void> {
  const { ttl, approve } = context.options;
  const client = await runningServer(context);
  const terms = { name, scope: words.join(" "), ttl, approve: approve?.join(" ") };
  // Only the command's own client can ask at the terminal, as an approver's token needs.
  const { id, warnings } = await context.client.call("TOKEN_MINT", terms);
  printLink(context, await client.call("SESSION_LINK", { token: id }), name, warnings);
}

async function link(context: Context, token: string): Promise<void> {
  printLink(context, await (await runningServer(context)).call("SESSION_LINK", { token }), token);
}

function printLink(
  { output }: Context<object>,
  link: RowResult<"SESSION_LINK">,
  name: string,
  warnings: string[] = [],
): void {
  output.result({ ...link, warnings }, () => link.url);
  if (output.json) return;
  for (const warning of warnings) output.note(warning);
  output.note(`The link signs one browser in as ${name}, once, until ${link.expires_at}. Send it privately.`);
  if (isLoopback(new URL(link.url).hostname))
    output.note("It opens only on this computer. For others, give the server a --public-url.");
}
