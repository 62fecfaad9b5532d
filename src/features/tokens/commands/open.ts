import type { Command } from "commander";
import { Client } from "../../../client/client.js";
import { openBrowser } from "../../../doors/cli/browser.js";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { GrammarError } from "../../../kernel/errors.js";

export function addOpen(program: Command): void {
  program
    .command("open")
    .description("open the console as the owner, with a one-time link")
    .option("--print", "only print the link")
    .addHelpText("after", examples("grammar open", "grammar open --print"))
    .action(action(open));
}

async function open({ host, options, output, commandLine }: Context<{ print?: boolean }>): Promise<void> {
  const running = await host.connectToRunning();
  if (!running) {
    throw new GrammarError(
      "unavailable",
      "No server is running, and a browser needs one.",
      `Start it with \`${commandLine("serve")}\`, or set GRAMMAR_URL.`,
    );
  }
  const client = new Client(async () => running);
  const link = await client.request<{ url: string; expires_at: string }>("POST", "/api/session/link");
  output.result(link, () => link.url);
  if (output.json) return;
  output.note(`The link signs one browser in as the owner, once, until ${link.expires_at}.`);
  if (!options.print && output.stdout.isTTY) openBrowser(link.url);
}
