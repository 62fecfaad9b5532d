import { closeSync, fsyncSync, mkdirSync, openSync } from "node:fs";
import { dirname, resolve } from "node:path";

/** Makes a folder's new and renamed entries survive a power cut. On macOS, Node's fsync is F_FULLFSYNC. */
export function syncFolder(folder: string): void {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(folder, "r");
    fsyncSync(descriptor);
  } catch {
    // Windows and some network disks cannot, and the entries are in place all the same.
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Makes a folder and those above it. Each new one is an entry of its parent, which must reach the disk too. */
export function makeFolder(folder: string, mode?: number): void {
  const path = resolve(folder);
  const first = mkdirSync(path, { recursive: true, mode });
  for (let made = path; first !== undefined && made.length >= first.length; made = dirname(made))
    syncFolder(dirname(made));
}
