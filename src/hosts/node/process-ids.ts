import { existsSync, readFileSync } from "node:fs";
import { askPs } from "../../executor/start.js";

export function isProcessRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

/** The start time of a living process where `ps` cannot run, as inside another program's sandbox on macOS. */
export const UNKNOWN_TIME = "";

/** A relay asks before each message, and `ps` takes about 10 ms. No id is used again this soon. */
const ANSWER_KEPT_MS = 1000;
let asked: { pid: number; at: number; started: string } | undefined;

/** When a living process started, which tells it from a later one with the same id. */
export function startTimeOf(pid: number): string | undefined {
  if (!isProcessRunning(pid)) return undefined;
  if (existsSync("/proc/self/stat")) {
    try {
      const fields = readFileSync(`/proc/${pid}/stat`, "latin1")
        .replace(/^.*\) /s, "")
        .split(" ");
      return fields[0] === "Z" ? undefined : fields[19];
    } catch {
      return undefined;
    }
  }
  if (asked?.pid !== pid || Math.abs(Date.now() - asked.at) > ANSWER_KEPT_MS)
    asked = { pid, at: Date.now(), started: askPs(pid, "lstart") ?? UNKNOWN_TIME };
  return asked.started;
}
