import type { Settings } from "../../../hosts/node/settings.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { endCommand, isRunningCommand } from "../../service/processes.js";
import { Service } from "../../service/service.js";
import { findServer } from "./find.js";

/** Ends the data folder's server, whoever started it, and waits for it. Gives nothing if none was running. */
export async function stopServer(
  settings: Pick<Settings, "data" | "databaseUrl">,
): Promise<{ pid: number; url: string } | undefined> {
  const server = await findServer(settings);
  const service = new Service("server", settings.data);
  const isService = server?.pid === service.pid();
  // A service that serves nothing is waiting to try again.
  if (isService || !server) await service.stop();
  if (isService || !server) return server;
  const { pid, url } = server;
  try {
    if (!isRunningCommand(pid, "serve")) throw new Error(`process ${pid} here is not \`grammar serve\``);
    await endCommand(pid, "serve");
    return server;
  } catch (error) {
    if (error instanceof GrammarError) throw error;
    throw new GrammarError(
      "unavailable",
      `The server at ${url} cannot be stopped: ${messageOf(error)}.`,
      "Stop it where it was started, such as in its container or its service manager.",
    );
  }
}
