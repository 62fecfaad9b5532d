import type { Command } from "commander";
import { Client } from "../../../client/client.js";
import { openBrowser } from "../../../doors/cli/browser.js";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { GrammarError } from "../../../kernel/errors.js";

export function addKey(program: Command): void {
  const key = program
    .command("key")
    .description("print the owner key, or replace it")
    .addHelpText(
      "after",
      `
It is TERMINAL_KEY when that is set, and otherwise the data folder's, made on first use.
${examples("export TERMINAL_KEY=$(grammar key)", "grammar key --data ./data")}`,
    )
    .action(action(printKey));
  key
    .command("rotate")
    .description("replace the owner key, and print the new one")
    .addHelpText(
      "after",
      `
The old key and every browser session stop working. Tokens go on.
${examples("grammar key rotate", "export TERMINAL_KEY=$(grammar key rotate)")}`,
    )
    .action(action(rotate));
}

async function printKey({ settings, host, output }: Context): Promise<void> {
  const key = settings.ownerKey ?? (await host.localOwnerKey());
  output.result({ ok: true, key }, () => key);
}

async function rotate({ client, settings, output }: Context): Promise<void> {
  const answer = await client.call("OWNER_KEY_ROTATE").catch((error: unknown) => {
    if (!(error instanceof GrammarError && error.code === "invalid" && settings.ownerKey)) throw error;
    // With no server running, this shell's own variable is what fixes the key.
    const fix = `${error.fix} If it is only set in this shell, unset it and run this again.`;
    throw new GrammarError(error.code, error.message, fix, error.details);
  });
  output.result(answer, () => answer.key);
  if (output.json) return;
  output.note("The owner key is replaced. The old one and every browser session no longer work; tokens do.");
  output.note(
    `Next: Give the new key to every client that held the old one${settings.ownerKey ? ", and to TERMINAL_KEY in this shell" : ""}.`,
  );
}

export function addOpen(program: Command): void {
  program
    .command("open")
    .description("open the console as the owner, with a one-time link")
    .option("--print", "only print the link")
    .addHelpText("after", examples("grammar open", "grammar open --print"))
    .action(action(open));
}

async function open({
  host,
  env,
  options,
  output,
  commandLine,
}: Context<{ print?: boolean }>): Promise<void> {
  const running = await host.connectToRunning();
  if (!running) {
    throw new GrammarError(
      "unavailable",
      "No server is running, and a browser needs one.",
      `Start it with \`${commandLine("serve")}\`, or set GRAMMAR_URL.`,
    );
  }
  const client = new Client(async () => running);
  const link = await client.call("SESSION_LINK");
  output.result(link, () => link.url);
  if (output.json) return;
  output.note(`The link signs one browser in as the owner, once, until ${link.expires_at}.`);
  if (!options.print && output.stdout.isTTY) openBrowser(link.url, env);
}
