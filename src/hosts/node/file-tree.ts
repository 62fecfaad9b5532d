import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { isWithin } from "../../executor/is-within.js";
import type { FileTree } from "../../features/work/definition/files.js";
import { hashOfFile } from "./fingerprint.js";

const MAX_TEXT_BYTES = 500_000;

export function fileTree(top: string, workspace = ""): FileTree {
  /** A worker may have made any link, so none is followed out of the tree. */
  async function locate(path: string): Promise<{ real: string; isInside: boolean } | undefined> {
    const real = await realpath(join(top, path)).catch(() => undefined);
    return real === undefined ? undefined : { real, isInside: isWithin(await realpath(top), real) };
  }

  return {
    workspace,
    async read(path) {
      const found = await locate(path);
      if (!found) return undefined;
      if (!found.isInside) return "(a link that leads outside)";
      const info = await stat(found.real).catch(() => undefined);
      if (!info?.isFile()) return undefined;
      if (info.size > MAX_TEXT_BYTES) return `\0${await hashOfFile(found.real)}`;
      return readFile(found.real, "utf8").catch(() => "(unreadable)");
    },
    async list(folder) {
      const found = await locate(folder);
      const entries = found?.isInside
        ? await readdir(found.real, { withFileTypes: true }).catch(() => [])
        : [];
      return entries.map((entry) => ({ name: entry.name, isFolder: entry.isDirectory() }));
    },
  };
}
