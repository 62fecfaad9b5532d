// Root's half of `service install --system`. It opens no path that the account names.
import { chownSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "../../../client/client.js";
import type { Context } from "../../../doors/cli/command.js";
import { resolveSettings } from "../../../hosts/node/settings.js";
import { GrammarError } from "../../../kernel/errors.js";
import { parseStored } from "../../../kernel/json.js";
import { linesOf } from "../../../util/lines.js";
import { startingAlone } from "../../server/background/detached.js";
import { connect } from "../../server/connection.js";
import { chooseMachine } from "../machine.js";
import type { Variables } from "../service.js";
import { runTool } from "../tool.js";
import type { Adopted } from "./adopt.js";
import { hasData, INCOMING, takeData } from "./data.js";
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
  SOCKET_UNIT,
  STATE,
  SYSTEM_PATH,
  sudoer,
  USER,
} from "./layout.js";
import { readOwnerKey } from "./owner.js";
import { nodeLibraries, requireRootsAlone } from "./program.js";
import {
  isInstalled,
  isOurs,
  OUR_FILES,
  readIfThere,
  removeUnits,
  requireSystemd,
  restart,
  startServer,
  systemServer,
} from "./server.js";
import { receive } from "./transfer.js";

/** The program's files follow it, and then any data. */
export type Request = {
  /** Without them, the earlier ones are kept. */
  variables?: Variables;
  account?: { data: string; journalLabel?: string };
  /** The id of the move, if data comes. */
  move?: string;
};

/** What the account needs of the owner, who it no longer is. */
export type Admitted = Adopted & { url: string; token: string; journalKey?: string; sudosPath?: string };

/** What the account has sudo run, with the request and the files as its input. */
export async function receiveAsRoot({ stdin, output }: Context): Promise<void> {
  const sudosPath = process.env.PATH;
  const lines = linesOf(stdin);
  const request = parseStored<Required<Request>>((await lines.next()).value);
  const { url, unconfined } = await installAsRoot(request, lines);
  output.printJson({ url, unconfined, sudosPath, ...(await admit(request.account, url)) } satisfies Admitted);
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
      url = await startServer(request.variables, program);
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

/** The data, its settings and its user stay. */
export async function uninstallAsRoot(): Promise<void> {
  process.env.PATH = SYSTEM_PATH;
  await removeUnits();
  rmSync(PROGRAMS, { recursive: true, force: true });
}
