// Where the server that runs as a user of its own is kept. Root alone writes all of it but the state folder.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { parseStored } from "../../../kernel/json.js";
import { tryTool } from "../tool.js";

export const USER = "grammar";
export const STATE = "/var/lib/grammar";
export const DATA = `${STATE}/data`;
/** Holds a folder for each copy of Node and the package, so that an upgrade changes no file under a running server. */
export const PROGRAMS = "/opt/grammar";
/** A link to the copy in use, for clients' entries. */
export const CURRENT = `${PROGRAMS}/current`;
export const COMMAND = "/usr/local/sbin/grammar";
export const SERVICE_UNIT = "/etc/systemd/system/grammar.service";
export const SOCKET_UNIT = "/etc/systemd/system/grammar.socket";
export const RECORD = "/etc/grammar.json";
export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** Anyone may read it. It outlasts an uninstall, as the data does. */
export interface Installation {
  url?: string;
  /** The id of the move that brought the data. */
  move?: string;
  /** It was made for an account, whose rows it must not run itself. */
  machinesOnly?: boolean;
  /** By user id, the data folder and the machine of each account that has joined. */
  accounts: Record<string, { data: string; machine: string } | undefined>;
}

export const readInstallation = (): Installation =>
  existsSync(RECORD) ? parseStored<Installation>(readFileSync(RECORD, "utf8")) : { accounts: {} };

/** The id of the account that ran sudo. */
export const sudoer = (): string => process.env.SUDO_UID ?? "0";

export function replaceFile(path: string, content: string, mode = 0o644): void {
  writeFileSync(`${path}.new`, content, { mode, flush: true });
  renameSync(`${path}.new`, path);
}

export function record(change: Partial<Installation>): void {
  const earlier = readInstallation();
  replaceFile(
    RECORD,
    JSON.stringify({ ...earlier, ...change, accounts: { ...earlier.accounts, ...change.accounts } }),
  );
}

export interface Account {
  name: string;
  uid: number;
  gid: number;
  home: string;
  shell: string;
}

export async function accountOf(user: string): Promise<Account | undefined> {
  const { ok, output } = await tryTool(["getent", "passwd", user]);
  const [name = "", , uid, gid, , home = "", shell = ""] = output.split(":");
  return ok ? { name, uid: Number(uid), gid: Number(gid), home, shell } : undefined;
}

/** Root works in the state folder with no more rights than its user, so that a link there leads it nowhere. */
export async function asServerUser<T>(work: () => T | Promise<T>): Promise<T> {
  process.setegid?.(USER);
  process.seteuid?.(USER);
  try {
    return await work();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(0);
  }
}
