// The system's server under systemd: writing its units, and starting and removing them.
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { resolveSettings } from "../../../hosts/node/settings.js";
import { GrammarError } from "../../../kernel/errors.js";
import { untilAnswering } from "../control.js";
import { type Definition, Service, type Variables } from "../service.js";
import { updated } from "../settings.js";
import { runTool, tryTool } from "../tool.js";
import {
  asServerUser,
  COMMAND,
  DATA,
  readInstallation,
  record,
  replaceFile,
  SERVICE_UNIT,
  SOCKET_UNIT,
} from "./layout.js";
import { addressOf, commandScript, serviceUnit, socketUnit, WRITTEN_BY } from "./units.js";

export const SYSTEM_LOG = "sudo journalctl --unit grammar";
export const OUR_FILES = [SERVICE_UNIT, SOCKET_UNIT, COMMAND];

export const systemServer = (): Service => new Service("server", DATA);
const systemctl = (...words: string[]): Promise<string> => runTool(["systemctl", ...words]);
export const readIfThere = (path: string): string | undefined =>
  existsSync(path) ? readFileSync(path, "utf8") : undefined;
export const isOurs = (path: string): boolean => readIfThere(path)?.includes(WRITTEN_BY) ?? false;

export const isInstalled = (): boolean => isOurs(SERVICE_UNIT);

export function requireSystemd(): void {
  if (existsSync("/run/systemd/system")) return;
  throw new GrammarError(
    "unavailable",
    "--system needs Linux with systemd, which is not running here.",
    "Leave it out, or run the server on another computer and join this one with `grammar setup`.",
  );
}

export async function startServer(variables: Variables | undefined, program: string): Promise<string> {
  const server = systemServer();
  const earlier = await asServerUser(() => server.definition());
  const definition: Definition = {
    variables: updated(earlier?.variables, variables),
    launch: { node: `${program}/node`, env: {} },
    file: SERVICE_UNIT,
  };
  const settings = resolveSettings({ data: DATA }, definition.variables);
  if (typeof settings.embeddings === "object" && "folder" in settings.embeddings) {
    throw new GrammarError(
      "bad_request",
      "A model's folder is not copied for this server.",
      "Give --embeddings an address, or leave it out and then run `sudo grammar embeddings install`.",
    );
  }
  const { listen, url } = addressOf(settings);
  const isOtherPort = readIfThere(SOCKET_UNIT) !== socketUnit(listen);
  mkdirSync(dirname(COMMAND), { recursive: true });
  record({ url });
  // Only root can run it, so it hides no other `grammar` on an account's PATH.
  replaceFile(COMMAND, commandScript(program), 0o700);
  replaceFile(SOCKET_UNIT, socketUnit(listen));
  replaceFile(SERVICE_UNIT, serviceUnit(program, readInstallation().machinesOnly));
  await asServerUser(() => {
    server.define(definition);
    server.setState(undefined);
  });
  await restart(isOtherPort).catch((error: unknown) => {
    if (!(isOtherPort && String(error).includes("restart grammar.socket"))) throw error;
    throw new GrammarError(
      "unavailable",
      `systemd cannot listen on ${listen}.`,
      "Stop the program that has that port, or choose another with --port.",
    );
  });
  await asServerUser(() => untilAnswering(server, SYSTEM_LOG));
  return url;
}

/** The socket stays open unless its address has changed. */
export async function restart(isOtherPort: boolean): Promise<void> {
  await systemctl("enable", "grammar.socket", "grammar.service");
  if (isOtherPort) {
    await systemctl("stop", "grammar.socket", "grammar.service");
    await systemctl("restart", "grammar.socket");
  }
  await systemctl("restart", "grammar.service");
}

export async function removeUnits(): Promise<void> {
  await tryTool(["systemctl", "disable", "--now", "grammar.socket", "grammar.service"]);
  for (const path of OUR_FILES.filter(isOurs)) rmSync(path);
  await systemctl("daemon-reload");
  await tryTool(["systemctl", "reset-failed", "grammar.socket", "grammar.service"]);
}
