import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";

export function addStop(program: Command): void {
  program
    .command("stop")
    .description("stop the data folder's server")
    .addHelpText(
      "after",
      `
Running calls get ten seconds to finish. A connected MCP client starts the server again when it next needs it.
${examples("grammar stop")}`,
    )
    .action(action(stop));
}

async function stop({ settings, output }: Context): Promise<void> {
  const { stopServer } = await import("./background/stop.js");
  const server = await output.during("Waiting for the server to stop", stopServer(settings));
  output.result({ ok: true, stopped: server !== undefined, url: server?.url, pid: server?.pid }, () =>
    server ? `Stopped the server at ${server.url}.` : `No server is running on ${settings.data}.`,
  );
}
