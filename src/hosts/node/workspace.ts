import { GrammarError, quoted } from "../../kernel/errors.js";
import type { Workspace } from "../../kernel/host/host.js";
import { errorCode } from "../../util/error-code.js";
import { Boundary } from "./workspace/boundary.js";
import { listFiles } from "./workspace/list.js";
import { readText } from "./workspace/read.js";
import { recoverFile, replaceFile } from "./workspace/write.js";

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
