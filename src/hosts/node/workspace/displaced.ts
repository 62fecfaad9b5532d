import { lstatSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { randomHex } from "../../../kernel/hash.js";
import type { Displaced } from "../../../kernel/host/host.js";

/** Reads the file that is being replaced, or one that was set aside for it. */
export type Read = (setAside?: string) => string | undefined;

const PAUSE_MS = 25;
const MOST_PAUSES = 8;

/** What an editor put in `old`, a file that was set aside from `path` while it was thought to hold `before`. */
export function displacedBy(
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
  for (let pauses = 0; pauses < MOST_PAUSES; pauses++) {
    const earlier = state();
    // This is rare, and the transaction that it is part of may wait for nothing else.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAUSE_MS);
    if (state() === earlier && !earlier.startsWith("0 ")) return;
  }
}
