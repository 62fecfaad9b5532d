import { spawnSync } from "node:child_process";

const ps = (...args: string[]) => spawnSync("ps", args, { encoding: "utf8" }).stdout;

/** A zombie counts as ended, since a container may have no init to collect it. */
export const isRunning = (pid: number): boolean => /^\s*[^Z\s]/.test(ps("-o", "state=", "-p", `${pid}`));

export function childrenOf(parent: number | undefined): number[] {
  const pairs = ps("-A", "-o", "pid=,ppid=").matchAll(/(\d+) +(\d+)/g);
  return [...pairs].filter(([, , ppid]) => Number(ppid) === parent).map(([, pid]) => Number(pid));
}
