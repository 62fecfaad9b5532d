// A worker controls its folders, and the run reads them with the owner's rights. So no link is followed here.
import {
  closeSync,
  constants,
  type Dirent,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readSync,
} from "node:fs";
import { join } from "node:path";

const MAX_BYTES = 16 * 2 ** 20;
const MAX_DEPTH = 40;

/** Up to 16 MB from `start`. Gives nothing for a link, a pipe, or a file that cannot be read. */
export function readPlainFile(path: string, start = 0): Buffer | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = fstatSync(descriptor);
    if (!stats.isFile()) return undefined;
    const bytes = Buffer.alloc(Math.min(Math.max(stats.size - start, 0), MAX_BYTES));
    return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, start));
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

export function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The folder, and all that is in it but git's own files. */
export function* pathsIn(folder: string, depth = MAX_DEPTH): Generator<string> {
  yield folder;
  for (const entry of entriesOf(folder)) {
    if (entry.name === ".git") continue;
    if (entry.isDirectory() && depth > 0) yield* pathsIn(join(folder, entry.name), depth - 1);
    else yield join(folder, entry.name);
  }
}

/** When a file, or a folder's list of files, last changed. */
export function changedAt(path: string): number {
  try {
    return lstatSync(path).ctimeMs;
  } catch {
    return 0;
  }
}

export function hasChangedSince(folder: string, time: number): boolean {
  for (const path of pathsIn(folder)) if (changedAt(path) > time) return true;
  return false;
}
