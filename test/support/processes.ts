import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { hasSandbox } from "./sandbox.js";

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

/** A zombie's sockets stay open until its last thread has gone. */
const hasOtherThreads = (pid: number): boolean =>
  Number(/^Threads:\s*(\d+)/m.exec(readProc(pid, "status"))?.[1]) > 1;

/** A zombie counts as ended, since a container may have no init to collect it. */
export function isRunning(process: number | string): boolean {
  const pid = typeof process === "number" ? process : hostPid(process);
  return pid !== undefined && (/^[^Z]/.test(statusOf(pid)[0]) || hasOtherThreads(pid));
}

function namespaceOf(pid: number | "self"): string | undefined {
  try {
    return readlinkSync(`/proc/${pid}/ns/pid`);
  } catch {
    return undefined;
  }
}

/**
 * Our id for a process that named itself as `PID@$PROCESS_TREE_ID`, if it is still there. In a sandbox, PID is of
 * another namespace, and here it is some other program's.
 */
export function hostPid(name: string): number | undefined {
  const [, pid, tree] = /^(\d+)@(\S+)\s*$/.exec(name) ?? [];
  if (!tree) throw new Error(`${name} is not PID@TREE.`);
  if (!hasSandbox) return Number(pid);
  const all = readdirSync("/proc").map(Number).filter(Boolean);
  const marked = all.filter((each) => readProc(each, "environ").includes(`PROCESS_TREE_ID=${tree}`));
  const inner = marked.map(namespaceOf).find((space) => space && space !== namespaceOf("self"));
  const candidates = inner ? all.filter((each) => namespaceOf(each) === inner) : marked;
  const isIt = (each: number) => /^NSpid:.*\s(\d+)$/m.exec(readProc(each, "status"))?.[1] === pid;
  return candidates.find(isIt);
}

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
