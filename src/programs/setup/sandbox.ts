import type { Context } from "../../doors/cli/command.js";
import { confirm } from "../../doors/cli/input.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { createSandbox } from "../../hosts/node/sandbox.js";
import { canAsk } from "./messages.js";
import type { Plan, SetupOptions } from "./plan.js";

/** Where no sandbox can start, asks whether to go without. --yes is no answer to that. */
export async function settleSandbox(
  context: Context<SetupOptions>,
  { servers, machine }: Plan,
): Promise<void> {
  if (context.options.yes || !canAsk() || servers.every(({ server }) => "url" in server)) return;
  const { state, summary, fix } = await (machine
    ? createSandbox(context.settings).status()
    : context.client.call("WORK_SANDBOX"));
  if (state !== "unavailable") return;
  context.output.note(`${summary}\n${fix}\n`);
  if (await confirm(context, "Go without a sandbox from now on?"))
    new DataFolder(context.settings.data).setSandboxOff(true);
  else context.output.note("The servers that are programs will stay in their clients.");
}
