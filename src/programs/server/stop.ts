import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { askPs } from "../../executor/start.js";
import type { Settings } from "../../hosts/node/settings.js";
import { isProcessRunning } from "../../hosts/node/this-node.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { type AnnouncedServer, findServer } from "./background/find.js";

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
  const server = await output.during("Waiting for the server to stop", stopServer(settings));
  output.result({ ok: true, stopped: server !== undefined, url: server?.url, pid: server?.pid }, () =>
    server ? `Stopped the server at ${server.url}.` : `No server is running on ${settings.data}.`,
  );
}

/** The server gives running calls ten seconds. */
const STOP_WAIT_MS = 30_000;
const POLL_MS = 100;

/** Ends the data folder's server as Ctrl-C would, and waits for it. Gives nothing if none was running. */
async function stopServer(settings: Settings): Promise<AnnouncedServer | undefined> {
  const server = await findServer(settings);
  if (!server) return undefined;
  const { pid, url } = server;
  try {
    if (!isServing(pid)) throw new Error(`process ${pid} here is not \`grammar serve\``);
    process.kill(pid, "SIGTERM");
  } catch (error) {
    throw new GrammarError(
      "unavailable",
      `The server at ${url} cannot be stopped: ${messageOf(error)}.`,
      "Stop it where it was started, such as in its container or its service manager.",
    );
  }
  for (
    const deadline = performance.now() + STOP_WAIT_MS;
    performance.now() < deadline;
    await sleep(POLL_MS)
  ) {
    if (!isServing(pid)) return server;
  }
  throw new GrammarError(
    "timeout",
    "The server was asked to stop, and is still running.",
    `End it with \`kill -9 ${pid}\`.`,
  );
}

/** A server in a container announces an id that is another program's here. Without /proc or `ps`, it is trusted. */
function isServing(pid: number): boolean {
  if (existsSync("/proc/self/cmdline")) {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").includes("serve");
    } catch {
      return false;
    }
  }
  const words = askPs(pid, "args");
  return words === undefined ? isProcessRunning(pid) : /\sserve(?:\s|$)/.test(words);
}
