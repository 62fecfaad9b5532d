import {
  accessSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { randomHex } from "../../core/hash.js";
import { DRAFT_PREFIX } from "./boundary.js";

/**
 * Puts a whole new file in place, or with no content removes it, so that a reader never sees half of one.
 * `isUnchanged` is asked after all the slow steps, to leave an editor as little time as can be.
 */
export function replaceFile(path: string, content: string | undefined, isUnchanged: () => boolean): boolean {
  const folder = dirname(path);
  const draft = join(folder, DRAFT_PREFIX + randomHex(8));
  const replaced = lstatSync(path, { throwIfNoEntry: false });
  // Renaming asks only for the right to the folder, and would pass over a file that is read-only.
  if (replaced) accessSync(path, constants.W_OK);
  else if (content !== undefined) mkdirSync(folder, { recursive: true });
  try {
    if (content !== undefined) writeDraft(draft, content, replaced);
    if (!isUnchanged()) return false;
    if (content === undefined) unlinkSync(path);
    else renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
  syncFolder(folder);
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

function syncFolder(folder: string): void {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(folder, "r");
    fsyncSync(descriptor);
  } catch {
    // Windows and some network disks cannot, and the file is in place all the same.
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}
