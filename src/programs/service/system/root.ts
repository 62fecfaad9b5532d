// Root's half of `service install --system`. It opens no path that the account names.
import {
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "../../../client/client.js";
import type { Context } from "../../../doors/cli/command.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import { resolveSettings } from "../../../hosts/node/settings.js";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import { parseStored } from "../../../kernel/json.js";
import { linesOf } from "../../../util/lines.js";
import { startingAlone } from "../../server/background/detached.js";
import { connect } from "../../server/connection.js";
import { untilAnswering } from "../control.js";
import { chooseMachine } from "../machine.js";
import { type Definition, Service, type Variables } from "../service.js";
import { updated } from "../settings.js";
import { runTool, tryTool } from "../tool.js";
import type { Adopted } from "./adopt.js";
import {
  accountOf,
  asServerUser,
  COMMAND,
  CURRENT,
  DATA,
  PROGRAMS,
  RECORD,
  readInstallation,
  record,
  replaceFile,
  SERVICE_UNIT,
  SOCKET_UNIT,
  STATE,
  SYSTEM_PATH,
  USER,
} from "./layout.js";
import { readOwnerKey } from "./owner.js";
import { nodeLibraries, requireRootsAlone } from "./program.js";
import { receive } from "./transfer.js";
import { addressOf, commandIn, commandScript, serviceUnit, socketUnit, WRITTEN_BY } from "./units.js";

export const SYSTEM_LOG = "sudo journalctl --unit grammar";
const INCOMING = `${STATE}/incoming`;
const OUR_FILES = [SERVICE_UNIT, SOCKET_UNIT, COMMAND];

/** The program's files follow it, and then any data. */
export type Request = {
  /** Without them, the earlier ones are kept. */
  variables?: Variables;
  account?: { data: string; journalLabel?: string };
  /** The id of the move, if data comes. */
  move?: string;
};

/** What the account needs of the owner, who it no longer is. */
export type Admitted = Adopted & { url: string; token: string; journalKey?: string };

export const systemServer = (): Service => new Service("server", DATA);
const systemctl = (...words: string[]): Promise<string> => runTool(["systemctl", ...words]);
const readIfThere = (path: string): string | undefined =>
  existsSync(path) ? readFileSync(path, "utf8") : undefined;
const isOurs = (path: string): boolean => readIfThere(path)?.includes(WRITTEN_BY) ?? false;

const sudoer = (): string => process.env.SUDO_UID ?? "0";

export const isInstalled = (): boolean => isOurs(SERVICE_UNIT);

export function requireSystemd(): void {
  if (existsSync("/run/systemd/system")) return;
  throw new GrammarError(
    "unavailable",
    "--system needs Linux with systemd, which is not running here.",
    "Leave it out, or run the server on another computer and join this one with `grammar setup`.",
  );
}

/** What the account has sudo run, with the request and the files as its input. */
export async function receiveAsRoot({ stdin, output }: Context): Promise<void> {
  const lines = linesOf(stdin);
  const request = parseStored<Required<Request>>((await lines.next()).value);
  const { url, unconfined } = await installAsRoot(request, lines);
  output.printJson({ url, unconfined, ...(await admit(request.account, url)) } satisfies Admitted);
}

export async function installAsRoot(
  request: Request,
  lines: AsyncIterator<string>,
): Promise<{ url: string; unconfined: string[] }> {
  process.env.PATH = SYSTEM_PATH;
  process.umask(0o022);
  requireSystemd();
  requireRootsAlone(
    [PROGRAMS, dirname(STATE), RECORD, ...OUR_FILES],
    "Give it to root with chown, and take others' right to write with `chmod go-w`.",
  );
  requireRootsAlone(
    nodeLibraries(),
    "Run this with a Node that needs only the system's libraries, such as one from nodejs.org or nvm.",
  );
  const foreign = OUR_FILES.find((path) => existsSync(path) && !isOurs(path));
  if (foreign) {
    throw new GrammarError(
      "exists",
      `${foreign} is there already, and this command did not write it.`,
      `Stop what uses it, move it away, and give its settings as flags. Any data in ${DATA} is kept and served.`,
    );
  }
  return startingAlone("/run/grammar-install", async () => {
    await addUser();
    const program = join(PROGRAMS, String(Date.now()));
    const restore = await remember(request);
    let url: string;
    let unconfined: string[] = [];
    try {
      mkdirSync(PROGRAMS, { recursive: true });
      await receive(lines, program, 0o755);
      if (request.move || (request.account && !hasData()))
        ({ unconfined } = await takeData(request, lines, program));
      url = await startServer(request, program);
    } catch (error) {
      await restore();
      rmSync(program, { recursive: true, force: true });
      throw error;
    }
    symlinkSync(program, `${program}.link`);
    renameSync(`${program}.link`, CURRENT);
    for (const path of readdirSync(PROGRAMS).map((name) => join(PROGRAMS, name)))
      if (![program, CURRENT].includes(path)) rmSync(path, { recursive: true });
    return { url, unconfined };
  });
}

async function addUser(): Promise<void> {
  if (!(await accountOf(USER)))
    await runTool([
      "useradd",
      "--system",
      "--user-group",
      "--home-dir",
      STATE,
      "--shell",
      "/usr/sbin/nologin",
      USER,
    ]);
  const user = await accountOf(USER);
  if (!user || user.home !== STATE) {
    throw new GrammarError(
      "exists",
      `There is a user named ${USER} already, whose home is not ${STATE}.`,
      "Rename that user, since whoever logs in as it could read the keys.",
    );
  }
  mkdirSync(STATE, { recursive: true, mode: 0o700 });
  chownSync(STATE, user.uid, user.gid);
}

/** Gives the function that puts back what is installed now. Data that arrives in between is still the account's too. */
async function remember({ account }: Request): Promise<() => Promise<void>> {
  const files = [...OUR_FILES, RECORD].map((path) => ({ path, text: readIfThere(path) }));
  const [wasInstalled, hadData] = [isInstalled(), hasData()];
  const definition = await asServerUser(() => systemServer().definition());
  return async () => {
    const isChanged = files.some(({ path, text }) => readIfThere(path) !== text);
    if (isChanged && !wasInstalled) await removeUnits();
    await asServerUser(() => {
      rmSync(INCOMING, { recursive: true, force: true });
      if (account && !hadData && hasData()) rmSync(DATA, { recursive: true });
      else systemServer().define(definition);
    });
    if (!isChanged) return;
    const isOtherPort = readIfThere(SOCKET_UNIT) !== files.find(({ path }) => path === SOCKET_UNIT)?.text;
    for (const { path, text } of files)
      text === undefined
        ? rmSync(path, { force: true })
        : replaceFile(path, text, path === COMMAND ? 0o700 : 0o644);
    if (wasInstalled) await restart(isOtherPort).catch(() => {});
  };
}

function hasData(): boolean {
  const folder = new DataFolder(DATA);
  return [folder.databaseFile, folder.keyFile("vault")].some((file) => existsSync(file));
}

/** The account's data, or else new data, is made ready where nothing serves it, and takes its place in one step. */
async function takeData(
  { move, account }: Request,
  lines: AsyncIterator<string>,
  program: string,
): Promise<Adopted> {
  if (hasData()) {
    throw new GrammarError(
      "exists",
      `The server in ${DATA} has data already, and this account's cannot be merged into it.`,
      "To join that server and keep this account's data apart, give --data a new folder.",
    );
  }
  await asServerUser(async () => {
    rmSync(INCOMING, { recursive: true, force: true });
    if (move) await receive(lines, INCOMING, 0o700);
  });
  const adopt = [...commandIn(program), "service", "adopt", "--data", INCOMING, "--json"];
  const asUser = ["setpriv", "--reuid", USER, "--regid", USER, "--clear-groups"];
  const { ok, output } = await tryTool([...asUser, ...adopt], { PATH: SYSTEM_PATH, HOME: STATE });
  if (!ok) throw failureIn(output);
  await asServerUser(() => {
    if (existsSync(DATA)) renameSync(DATA, `${DATA}.before-${Date.now()}`);
    renameSync(INCOMING, DATA);
  });
  // The account deletes its copy next.
  await runTool(["sync", "--file-system", STATE]);
  const adopted = parseStored<Adopted>(output);
  record({
    move,
    machinesOnly: true,
    accounts: { [sudoer()]: account && { data: account.data, machine: adopted.machine } },
  });
  return adopted;
}

/** The failure that one of our commands printed under --json, or else what it said. */
export function failureIn(output: string): GrammarError {
  const line = output.split("\n").find((line) => line.startsWith('{"ok":false'));
  return line
    ? errorOf(parseStored<Failure>(line))
    : new GrammarError(
        "unavailable",
        `Root's part did not finish. ${output}`.trim(),
        "Check that this account may use sudo, and run the command again.",
      );
}

async function startServer({ variables }: Request, program: string): Promise<string> {
  const server = systemServer();
  const earlier = await asServerUser(() => server.definition());
  const definition: Definition = {
    variables: updated(earlier?.variables, variables),
    launch: { node: `${program}/node`, env: {} },
    file: SERVICE_UNIT,
  };
  const settings = resolveSettings({ data: DATA }, definition.variables);
  if (settings.embeddings && "folder" in settings.embeddings) {
    throw new GrammarError(
      "bad_request",
      "A local model needs packages that are not copied for this server.",
      "Give --embeddings an address, or leave it out.",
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
async function restart(isOtherPort: boolean): Promise<void> {
  await systemctl("enable", "grammar.socket", "grammar.service");
  if (isOtherPort) {
    await systemctl("stop", "grammar.socket", "grammar.service");
    await systemctl("restart", "grammar.socket");
  }
  await systemctl("restart", "grammar.service");
}

/** The account's machine gets a new token each time, so one that was lost half way is not missed. */
async function admit(
  { data, journalLabel: label }: Required<Request>["account"],
  url: string,
): Promise<Omit<Admitted, "url" | "unconfined">> {
  const settings = { ...resolveSettings({ data: DATA }, {}), ownerKey: await readOwnerKey() };
  const client = new Client(() => connect(settings, { GRAMMAR_URL: url }));
  const { name, isAdded } = await chooseMachine(client, readInstallation().accounts[sudoer()]?.machine);
  record({ accounts: { [sudoer()]: { data, machine: name } } });
  if (isAdded) await client.call("MACHINE_REMOVE", { name });
  const { token } = await client.call("MACHINE_ADD", { name });
  return {
    machine: name,
    token,
    journalKey: label && (await client.call("VAULT_DERIVE_KEY", { label })).key,
  };
}

async function removeUnits(): Promise<void> {
  await tryTool(["systemctl", "disable", "--now", "grammar.socket", "grammar.service"]);
  for (const path of OUR_FILES.filter(isOurs)) rmSync(path);
  await systemctl("daemon-reload");
  await tryTool(["systemctl", "reset-failed", "grammar.socket", "grammar.service"]);
}

/** The data, its settings and its user stay. */
export async function uninstallAsRoot(): Promise<void> {
  process.env.PATH = SYSTEM_PATH;
  await removeUnits();
  rmSync(PROGRAMS, { recursive: true, force: true });
}
