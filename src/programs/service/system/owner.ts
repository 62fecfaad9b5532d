// What `sudo grammar` does before it reads its command. Nothing here may load a module that remembers HOME.
import { DataFolder } from "../../../hosts/node/data-folder.js";
import { GrammarError } from "../../../kernel/errors.js";
import { tryTool } from "../tool.js";
import {
  type Account,
  accountOf,
  asServerUser,
  DATA,
  PROGRAMS,
  readInstallation,
  sudoer,
  USER,
} from "./layout.js";

/** These open the data folder themselves. */
const ON_THE_DATA = ["backup", "embeddings", "restore", "sandbox"];

/** Whether root is running the copy that `--system` installed. */
export const isSystemCommand = (): boolean =>
  process.getuid?.() === 0 && process.execPath.startsWith(`${PROGRAMS}/`);

let recorded: { url?: string; machine?: string } = {};

/** Under `sudo grammar`, root's record of the server and of the account's machine. The account can rewrite its own. */
export const recordedByRoot = (): typeof recorded => recorded;

export function readOwnerKey(): Promise<string> {
  const folder = new DataFolder(DATA);
  return asServerUser(() => folder.readKey(folder.keyFile("owner")));
}

/**
 * Reads the owner key as root, and goes on as the account that ran sudo, so that the command works on that account's
 * files with its rights. The key stays in memory, which Linux closes to the account once a process has changed user.
 */
export async function actAsOwner(words: string[]): Promise<{ words: string[]; ownerKey?: string | Error }> {
  const { env } = process;
  const command = words.find((word) => !word.startsWith("-"));
  if (!command || ["service", "stop"].includes(command)) return { words };
  for (const name of ["GRAMMAR_URL", "GRAMMAR_TOKEN", "TERMINAL_KEY"]) delete env[name];
  if (ON_THE_DATA.includes(command)) {
    become(await accountOf(USER));
    env.GRAMMAR_DATA = DATA;
    return { words };
  }
  const { ok: hasPort } = await tryTool(["systemctl", "start", "grammar.socket"]);
  const ownerKey = hasPort ? await readOwnerKey().catch((error: Error) => error) : portTaken();
  const { url, accounts } = readInstallation();
  const { data = "", machine } = accounts[sudoer()] ?? {};
  recorded = { url, machine };
  if (env.SUDO_UID) become(await accountOf(env.SUDO_UID));
  Object.assign(env, { GRAMMAR_URL: url, GRAMMAR_DATA: data });
  // The account can read a browser's command line, and use the link first.
  return { words: command === "open" ? [...words, "--print"] : words, ownerKey };
}

const portTaken = (): GrammarError =>
  new GrammarError(
    "unavailable",
    "systemd cannot listen on the server's port. Another program may have it, so the owner key was not sent.",
    "Find that program with `sudo ss -ltnp`, and stop it.",
  );

function become(account: Account | undefined): void {
  if (!account) throw new Error("The user to run this command as does not exist.");
  const { name, uid, gid, home } = account;
  // The account may signal this process, and Node's own answer to SIGUSR1 is to open a debugger.
  process.on("SIGUSR1", () => {});
  process.setgroups?.([]);
  (process as { initgroups?(user: string, group: number): void }).initgroups?.(name, gid);
  process.setgid?.(gid);
  process.setuid?.(uid);
  Object.assign(process.env, { HOME: home, USER: name, LOGNAME: name });
}
