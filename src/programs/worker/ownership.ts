import { existsSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startTimeOf, UNKNOWN_TIME } from "../../hosts/node/process-ids.js";
import { sha256 } from "../../kernel/hash.js";
import { listRuns, runFolder } from "./journal.js";

// An unfinished run's folder holds one empty file, whose name says which process answers for it.
const MARK = /^owner-(\d+)-\w+$/;

function markOf(pid: number): string | undefined {
  const startTime = startTimeOf(pid);
  return startTime === undefined ? undefined : `owner-${pid}-${sha256(startTime).slice(0, 12)}`;
}

const ownMark = (folder: string): string => join(folder, markOf(process.pid) ?? "");

export const own = (folder: string): void => writeFileSync(ownMark(folder), "");

export const disown = (folder: string): void => rmSync(ownMark(folder), { force: true });

/** Takes over a run whose process has died. Of two that try at once, only one can rename the mark. */
export function adoptIfDead(folder: string): boolean {
  const mark = readdirSync(folder).find((name) => MARK.test(name));
  if (!mark) return false;
  const pid = Number(MARK.exec(mark)?.[1]);
  if (markOf(pid) === mark || startTimeOf(pid) === UNKNOWN_TIME) return false;
  try {
    renameSync(join(folder, mark), ownMark(folder));
    return true;
  } catch {
    return false;
  }
}

export function isRunProcess(data: string, pid: number): boolean {
  const mark = markOf(pid);
  return mark !== undefined && listRuns(data).some((id) => existsSync(join(runFolder(data, id), mark)));
}
