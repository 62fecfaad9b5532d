import { realpath, stat } from "node:fs/promises";
import { sha256 } from "../../kernel/hash.js";
import type { WorkspaceLocation } from "../../kernel/host/executor.js";

/** Two processes get the same id only for the very same folder. One that is not there has an empty id. */
export async function locateFolder(path: string): Promise<WorkspaceLocation> {
  const found = await stat(path, { bigint: true }).catch(() => undefined);
  if (!found) return { path, id: "" };
  return { path: await realpath(path), id: sha256(`${found.dev} ${found.ino} ${found.birthtimeNs}`) };
}

export const isSameFolder = async ({ path, id }: WorkspaceLocation): Promise<boolean> =>
  id !== "" && (await locateFolder(path)).id === id;
