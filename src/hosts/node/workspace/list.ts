import { statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Boundary } from "./boundary.js";

/** It would bury a project's own files, so it is listed only when asked for by name. */
const PACKAGES = "node_modules";

/** The names of the files that start with `start`. A link to a folder is entered only if `start` names it. */
export async function listFiles(boundary: Boundary, start: string, signal: AbortSignal): Promise<string[]> {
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
