import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";

// Linux has /proc and may lack `ps`. Other systems have only `ps`.
const hasProc = existsSync("/proc/self/stat");
const ps = (...args: string[]) => spawnSync("ps", args, { encoding: "utf8" }).stdout;

/** Empty if the process has gone. */
function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

/** A process's state and then its parent's id. */
const statusOf = (pid: number): string[] =>
  (hasProc ? readProc(pid, "stat").replace(/^.*\) /s, "") : ps("-o", "state=,ppid=", "-p", `${pid}`))
    .trim()
    .split(/\s+/);

/** A zombie counts as ended, since a container may have no init to collect it. */
export const isRunning = (pid: number): boolean => /^[^Z]/.test(statusOf(pid)[0]);

export function childrenOf(parent: number | undefined): number[] {
  if (hasProc)
    return readdirSync("/proc")
      .map(Number)
      .filter((pid) => pid > 0 && Number(statusOf(pid)[1]) === parent);
  const pairs = ps("-A", "-o", "pid=,ppid=").matchAll(/(\d+) +(\d+)/g);
  return [...pairs].filter(([, , ppid]) => Number(ppid) === parent).map(([, pid]) => Number(pid));
}

/** The environment that a process was started with. */
export const environmentOf = (pid: number): string =>
  hasProc ? readProc(pid, "environ") : ps("eww", "-o", "args=", "-p", `${pid}`);
