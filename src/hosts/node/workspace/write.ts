import {
  accessSync,
  closeSync,
  constants,
  existsSync,
  fchmodSync,
  fchownSync,
  fsyncSync,
  linkSync,
  lstatSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode } from "../../../kernel/errors.js";
import { randomHex, sha256 } from "../../../kernel/hash.js";
import type { Displaced } from "../../../kernel/host/host.js";
import { makeFolder, syncFolder } from "../data-folder.js";
import { DRAFT_PREFIX } from "./boundary.js";

const draftBeside = (path: string): string => join(dirname(path), DRAFT_PREFIX + randomHex(8));

/** The name that a file has while it is being replaced. It is predictable, so that `recoverFile` can find it. */
const asideOf = (path: string): string =>
  join(dirname(path), `${DRAFT_PREFIX}aside-${sha256(basename(path)).slice(0, 16)}`);

/**
 * Puts a whole new file in place, or with no content removes it, so that a reader never sees half of one.
 * A rename over the file would destroy whatever an editor had just saved, and Node has no call that exchanges two
 * files. So the file is renamed aside, where it can still be read, and the new one takes only a free name.
 */
export function replaceFile(
  path: string,
  { before, after }: Record<"before" | "after", string | undefined>,
  read: Read,
): Displaced[] | false {
  const draft = draftBeside(path);
  const replaced = lstatSync(path, { throwIfNoEntry: false });
  if (replaced) requireWritable(path, replaced);
  else if (after !== undefined) makeFolder(dirname(path));
  let setAside: string[] | false;
  try {
    if (after !== undefined) writeDraft(draft, after, replaced);
    // This comes after all the slow steps, so that nearly every save gives STALE.
    if (read() !== before) return false;
    if (before === undefined) setAside = takeName(draft, path) && [];
    else if (after !== undefined) setAside = swapIn(draft, path);
    else setAside = move(path, draft) && [retire(draft)];
  } finally {
    rmSync(draft, { force: true });
  }
  if (!setAside) return false;
  syncFolder(dirname(path));
  return setAside.flatMap((old) => displacedBy(old, path, before, read) ?? []);
}

export function recoverFile(path: string): void {
  const aside = asideOf(path);
  if (!existsSync(aside)) return;
  takeName(aside, path);
  rmSync(aside, { force: true });
}

/** Renaming asks only for the right to the folder, and root passes every check of access. */
function requireWritable(path: string, { mode }: Stats): void {
  accessSync(path, constants.W_OK);
  if ((mode & 0o222) === 0) throw Object.assign(new Error("The file is read-only."), { code: "EACCES" });
}

/** Gives the files that it set aside, oldest first, or false if the file has been deleted. */
function swapIn(draft: string, path: string): string[] | false {
  const aside = asideOf(path);
  if (!move(path, aside)) return false;
  const setAside: string[] = [];
  try {
    while (!takeName(draft, path)) {
      const between = draftBeside(path);
      if (move(path, between)) setAside.push(between);
    }
  } catch (error) {
    renameSync(aside, path);
    throw error;
  }
  return [retire(aside), ...setAside];
}

/** Moves a file that is set aside to a name that nothing else will use. */
function retire(path: string): string {
  const retired = draftBeside(path);
  renameSync(path, retired);
  return retired;
}

/** False if there is no such file. */
function move(from: string, to: string): boolean {
  try {
    renameSync(from, to);
    return true;
  } catch (error) {
    if (errorCode(error) === "ENOENT") return false;
    throw error;
  }
}

/** Unlike renaming, linking fails if the name is taken. */
function takeName(file: string, path: string): boolean {
  try {
    linkSync(file, path);
  } catch (error) {
    if (errorCode(error) === "EEXIST" || existsSync(path)) return false;
    // Some file systems have no links.
    renameSync(file, path);
  }
  return true;
}

function writeDraft(draft: string, content: string, replaced: Stats | undefined): void {
  const descriptor = openSync(draft, "wx", replaced ? 0o600 : 0o666);
  try {
    writeFileSync(descriptor, content);
    if (replaced) {
      const mode = keepOwner(descriptor, replaced) ? 0o7777 : 0o777;
      fchmodSync(descriptor, replaced.mode & mode);
    }
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Only root may give a file away. A file that becomes the server's must not also run as the server. */
function keepOwner(descriptor: number, { uid, gid }: Stats): boolean {
  try {
    fchownSync(descriptor, uid, gid);
    return true;
  } catch {
    return false;
  }
}

/** Reads the file that is being replaced, or one that was set aside for it. */
export type Read = (setAside?: string) => string | undefined;

const PAUSE_MS = 25;
const MAX_PAUSES = 8;

/** What an editor put in `old`, a file that was set aside from `path` while it was thought to hold `before`. */
function displacedBy(
  old: string,
  path: string,
  before: string | undefined,
  read: Read,
): Displaced | undefined {
  const discard = (): void => {
    try {
      rmSync(old, { force: true });
    } catch {
      // The write has been made, and must not fail for a hidden file that is left over.
    }
  };
  try {
    if (read(old) !== before) {
      awaitWriter(old);
      return { content: read(old) ?? "", discard };
    }
    discard();
  } catch {
    // A version holds only text of a fitting size. Anything else stays beside the file, in plain sight.
    const name = [...basename(path)].slice(0, 50).join("");
    renameSync(old, join(dirname(path), `${name}.displaced-${randomHex(4)}`));
  }
  return undefined;
}

/** An editor that saves in place may have emptied the file, and still be writing to it. */
function awaitWriter(path: string): void {
  const state = (): string => {
    const { size, mtimeMs } = lstatSync(path);
    return `${size} ${mtimeMs}`;
  };
  for (let pauses = 0; pauses < MAX_PAUSES; pauses++) {
    const earlier = state();
    // Blocking is acceptable: this is rare, and it runs inside a transaction that must not await anything else.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAUSE_MS);
    if (state() === earlier && !earlier.startsWith("0 ")) return;
  }
}
