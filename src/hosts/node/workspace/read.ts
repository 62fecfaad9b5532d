import { isUtf8 } from "node:buffer";
import { closeSync, constants, fstatSync, lstatSync, openSync, readFileSync, type Stats } from "node:fs";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { overLimit } from "../../../kernel/limits.js";

// Should the file become a link or a pipe just after it is checked, opening it neither follows nor waits.
const OPEN_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** A file's exact text, byte-order mark included, or undefined if there is no such file. */
export function readText(path: string, name: string, maxBytes: number): string | undefined {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!found) return undefined;
  checkReadable(found, name, maxBytes);
  const descriptor = openSync(path, OPEN_FLAGS);
  try {
    checkReadable(fstatSync(descriptor), name, maxBytes);
    const bytes = readFileSync(descriptor);
    if (isUtf8(bytes)) return bytes.toString();
    throw new GrammarError(
      "invalid",
      `${quoted(name)} is not UTF-8 text.`,
      "Convert it to UTF-8, or work on it with another tool. It was not changed.",
    );
  } finally {
    closeSync(descriptor);
  }
}

function checkReadable(stats: Stats, name: string, maxBytes: number): void {
  if (!stats.isFile()) {
    throw new GrammarError(
      "invalid",
      `${quoted(name)} is ${stats.isDirectory() ? "a folder" : "not a regular file"}.`,
      "Choose a file that OBJECT_LIST shows.",
    );
  }
  if (stats.size > maxBytes) throw overLimit(`The file ${quoted(name)}`, "object_bytes", maxBytes);
}
