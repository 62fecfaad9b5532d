import { randomBytes } from "node:crypto";
import {
  accessSync,
  chmodSync,
  chownSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { GrammarError, messageOf } from "../../../kernel/errors.js";

const OWNER_ONLY = 0o600;
/** Claude Code keeps its history beside its servers, so real files reach many megabytes. */
const MAX_MEGABYTES = 128;

export function readIfThere(path: string): Buffer | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory()) throw new Error("it is a folder");
    if (stats && stats.size > MAX_MEGABYTES * 2 ** 20) throw new Error(`it is over ${MAX_MEGABYTES} MB`);
    return stats && readFileSync(path);
  } catch (error) {
    throw new GrammarError(
      "bad_request",
      `${path} cannot be read: ${messageOf(error)}.`,
      "Give the path of a client's configuration file that you may read.",
    );
  }
}

/**
 * Puts `content` in the file all at once, if the file still holds the `bytes` that were read (none: it did not exist).
 * Returns the path of the backup, which a new file does not have.
 */
export function replaceFile(
  { path, bytes }: { path: string; bytes: Buffer | undefined },
  content: Buffer,
): string | undefined {
  let draft: string | undefined;
  let backup: string | undefined;
  try {
    const target = behindLinks(path);
    mkdirSync(dirname(target), { recursive: true });
    draft = `${target}.${randomBytes(6).toString("hex")}.tmp`;
    writeFileSync(draft, content, { mode: OWNER_ONLY, flag: "wx", flush: true });
    if (existsSync(target)) copyAccess(target, draft);
    backup = bytes && backUp(path, bytes);
    refuseIfChanged(path, bytes);
    renameSync(draft, target);
    return backup;
  } catch (error) {
    for (const left of [draft, backup]) if (left && existsSync(left)) rmSync(left);
    if (error instanceof GrammarError) throw error;
    throw new GrammarError(
      "unavailable",
      `${path} cannot be written: ${messageOf(error)}`,
      "Make the file and its folder writable, or edit it by hand.",
    );
  }
}

/** For a file whose earlier bytes are in the journal, encrypted. A plain copy would keep its secrets lying about. */
export function replaceWithoutCopy(file: { path: string; bytes: Buffer | undefined }, content: Buffer): void {
  const backup = replaceFile(file, content);
  if (backup) rmSync(backup);
}

/** A link stays a link, even one whose file is not there yet. */
function behindLinks(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return path;
  return behindLinks(resolve(realpathSync(dirname(path)), readlinkSync(path)));
}

function copyAccess(from: string, to: string): void {
  // Renaming would get past a file's being read-only.
  accessSync(from, constants.W_OK);
  const { mode, uid, gid } = statSync(from);
  const made = statSync(to);
  if (made.uid !== uid || made.gid !== gid) chownSync(to, uid, gid);
  chmodSync(to, mode & 0o7777);
}

function backUp(path: string, bytes: Buffer): string {
  for (let count = 1; ; count++) {
    const backup = `${path}.grammar-backup${count === 1 ? "" : `-${count}`}`;
    try {
      writeFileSync(backup, bytes, { mode: OWNER_ONLY, flag: "wx", flush: true });
      return backup;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
  }
}

function refuseIfChanged(path: string, read: Buffer | undefined): void {
  const current = readIfThere(path);
  if (current && read ? current.equals(read) : current === read) return;
  throw new GrammarError(
    "STALE",
    `${path} changed after it was read, and was left alone.`,
    "Run the command again. If the client keeps writing to the file, close it first.",
  );
}
