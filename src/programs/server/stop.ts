import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { isSystemCommand } from "../service/system/owner.js";
import { runTool } from "../service/tool.js";
import { stopServer } from "./background/stop.js";

/**
 * @reference command stop
 * Running calls get ten seconds to finish, except on Windows. Run this after an upgrade, or before `grammar serve` if
 * a client has started a server. A connected client starts the server again when it next needs it. Of several
 * servers on one data folder, it stops the newest.
 */
export function addStop(program: Command): void {
  program
    .command("stop")
    .description("stop the data folder's server")
    .addHelpText(
      "after",
      `
Running calls get ten seconds to finish. A connected MCP client starts the server again when it next needs it.
A service stays stopped until then, or until the next login.
${examples("grammar stop")}`,
    )
    .action(action(stop));
}

async function stop({ settings, output }: Context): Promise<void> {
  if (isSystemCommand()) {
    await runTool(["systemctl", "stop", "grammar.socket", "grammar.service"]);
    return output.result(
      { ok: true, stopped: true },
      () => "Stopped the server, and let go of its port. `sudo grammar status` starts it again.",
    );
  }
  new DataFolder(settings.data).refuseIfMoved();
  const server = await output.during("Waiting for the server to stop", stopServer(settings));
  output.result({ ok: true, stopped: server !== undefined, url: server?.url, pid: server?.pid }, () =>
    server ? `Stopped the server at ${server.url}.` : `No server is running on ${settings.data}.`,
  );
}
