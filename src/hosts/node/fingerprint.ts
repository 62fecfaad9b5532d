import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { lstat, readdir, readlink, stat } from "node:fs/promises";
import { join, relative, resolve, sep } from "node:path";
import { isWithin } from "../../executor/is-within.js";
import { GrammarError, quoted } from "../../kernel/errors.js";

const MAX_FILES = 20_000;
/** Running Python's tests writes these beside them. */
const SKIPPED = "__pycache__";

/** Hashes each file at or under these workspace paths. A path that does not exist gives nothing. */
export async function fingerprint(workspace: string, paths: string[]): Promise<Record<string, string>> {
  const hashes = new Map<string, string>();
  const visit = async (path: string, isNamed: boolean): Promise<void> => {
    const file = join(workspace, path);
    const own = await lstat(file).catch(() => undefined);
    if (!own) return;
    if (hashes.size >= MAX_FILES)
      throw new GrammarError(
        "too_large",
        `More than ${MAX_FILES} files are protected.`,
        "Name fewer or smaller folders.",
      );
    const target = own.isSymbolicLink() ? await stat(file).catch(() => undefined) : own;
    const link = own.isSymbolicLink() ? `${await readlink(file)} ` : "";
    if (link || !own.isDirectory())
      hashes.set(
        path.replaceAll(sep, "/"),
        link + (target?.isFile() ? await hashOfFile(file) : "not a file"),
      );
    // Links to folders are followed only where the author named them, since one may lead back to itself.
    if (!target?.isDirectory() || (link && !isNamed)) return;
    for (const name of (await readdir(file)).sort())
      if (name !== SKIPPED) await visit(join(path, name), false);
  };
  for (const written of paths) {
    const path = relative(workspace, resolve(workspace, written.replace(/^file:/, "")));
    if (!isWithin(workspace, resolve(workspace, path)) || /[*?]/.test(path)) {
      throw new GrammarError(
        "invalid",
        `${quoted(written)} is not a path within the workspace.`,
        "Name a file or a folder, without wildcards.",
      );
    }
    await visit(path, true);
  }
  return Object.fromEntries(hashes);
}

export async function hashOfFile(file: string): Promise<string> {
  const hash = createHash("sha256");
  try {
    for await (const chunk of createReadStream(file)) hash.update(chunk);
    return hash.digest("hex");
  } catch {
    return "unreadable";
  }
}
