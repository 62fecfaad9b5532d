import { statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { errorCode, GrammarError, quoted } from "../../../kernel/errors.js";
import type { Workspace } from "../../../kernel/host/host.js";
import { Boundary } from "./boundary.js";
import { readText } from "./read.js";
import { recoverFile, replaceFile } from "./write.js";

export function createWorkspace(folder: string, dataFolder: string, maxBytes: number): Workspace {
  const boundary = new Boundary(folder, dataFolder);

  /** The name is followed afresh for each step, since a folder on the way may have become a link. */
  function at<T>(name: string, step: (path: string) => T): T {
    try {
      return step(boundary.locate(name));
    } catch (error) {
      throw explained(error, name);
    }
  }
  const read = (name: string): string | undefined => at(name, (path) => readText(path, name, maxBytes));

  return {
    realName: (name) => at(name, (path) => boundary.nameOf(path)),
    read,
    replace: (name, before, after) =>
      at(name, (path) =>
        replaceFile(path, { before, after }, (from) => (from ? readText(from, name, maxBytes) : read(name))),
      ),
    recover: (name) => at(name, recoverFile),
    list: (start, signal) =>
      listFiles(boundary, start, signal).catch((error: unknown) => Promise.reject(explained(error, start))),
  };
}

/** The system's own message would tell the caller where the workspace is. */
function explained(error: unknown, name: string): unknown {
  const code = errorCode(error);
  if (error instanceof GrammarError || !/^E[A-Z]+$/.test(code)) return error;
  const file = quoted(name);
  if (["EACCES", "EPERM", "EROFS"].includes(code))
    return new GrammarError("forbidden", `The server lacks permission for ${file}.`, "Ask the owner for it.");
  if (code === "ENOTDIR" || code === "EEXIST")
    return new GrammarError(
      "invalid",
      `${file} has a file where a folder should be.`,
      "Choose another path.",
    );
  if (code === "ENAMETOOLONG")
    return new GrammarError("invalid", `${file} is too long a name for this disk.`, "Choose a shorter one.");
  return new GrammarError(
    "unavailable",
    `${file} cannot be used just now (${code}).`,
    "Try again. If it fails again, ask the owner to check the workspace's disk.",
  );
}

/** Installed packages would crowd out a project's own files, so they are listed only when asked for by name. */
const PACKAGES = "node_modules";

/** The names of the files that start with `start`. A link to a folder is entered only if `start` names it. */
async function listFiles(boundary: Boundary, start: string, signal: AbortSignal): Promise<string[]> {
  const names: string[] = [];

  async function walk(folder: string, folderName: string): Promise<void> {
    signal.throwIfAborted();
    // A folder that is missing, or closed to the server, has no files to offer.
    for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
      const name = folderName + entry.name;
      const path = join(folder, entry.name);
      if (!name.startsWith(start) || !boundary.allows(path)) continue;
      if (entry.isFile() || (entry.isSymbolicLink() && leadsToFile(boundary, name))) names.push(name);
      else if (entry.isDirectory() && (entry.name !== PACKAGES || name === start))
        await walk(path, `${name}/`);
    }
  }

  const folderName = start.slice(0, start.lastIndexOf("/") + 1);
  await walk(folderName === "" ? boundary.root : boundary.locate(folderName), folderName);
  return names;
}

function leadsToFile(boundary: Boundary, name: string): boolean {
  try {
    return statSync(boundary.locate(name)).isFile();
  } catch {
    return false;
  }
}
