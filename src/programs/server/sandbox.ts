import { Argument, type Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { describeSandbox } from "../../doors/cli/sandbox.js";
import { DataFolder } from "../../hosts/node/data-folder.js";

export function addSandbox(program: Command): void {
  program
    .command("sandbox")
    .description("show whether processes are confined, or store the choice to go without a sandbox")
    .addArgument(new Argument("[choice]", "what to store in the data folder").choices(["on", "off"]))
    .addHelpText(
      "after",
      `
The choice holds for every server and run on this data folder, and needs no restart.
Without a sandbox, MCP servers, commands and workers can read the server's keys.
${examples("grammar sandbox", "grammar sandbox off")}`,
    )
    .action(action(sandbox));
}

async function sandbox({ settings, client, output }: Context, choice: string | undefined): Promise<void> {
  if (!choice) {
    const status = await client.call("WORK_SANDBOX");
    return output.result(status, () => describeSandbox(status).join("\n"));
  }
  new DataFolder(settings.data).setSandboxOff(choice === "off");
  output.result({ ok: true, choice, data: settings.data }, () =>
    choice === "off"
      ? `Servers and runs on ${settings.data} now start processes unconfined, where they can read the keys.`
      : `Servers and runs on ${settings.data} now confine what they start, unless they are given --no-sandbox.`,
  );
}
