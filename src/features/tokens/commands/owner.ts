import type { Command } from "commander";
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
