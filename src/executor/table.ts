import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { promisify } from "node:util";

export interface ProcessEntry {
  pid: number;
  parent: number;
  group: number;
  /** Its environment holds the mark that was asked about. */
  marked: boolean;
}

/**
 * Gives a way to list the living processes that may descend from `root`. Call it in the tick that
 * spawned the root, which is then still listed even if it has exited.
 */
export function processTable(root: number, mark: string): () => Promise<ProcessEntry[]> {
  const since = readStat(root)?.startedAt;
  return since === undefined ? listFromPs : () => listFromProc(since, mark);
}

type Stat = Omit<ProcessEntry, "marked"> & { dead: boolean; startedAt: number };

/** Synchronous, since /proc is in memory, and a busy server would take seconds to await every process. */
function readStat(pid: number): Stat | undefined {
  try {
    const text = readFileSync(`/proc/${pid}/stat`, "latin1");
    // The program's name comes first, in parentheses, and may hold anything.
    const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
    const [state, parent, group] = fields;
    return {
      pid,
      parent: Number(parent),
      group: Number(group),
      dead: state === "Z",
      startedAt: Number(fields[19]),
    };
  } catch {
    return undefined;
  }
}

async function listFromProc(since: number, mark: string): Promise<ProcessEntry[]> {
  const candidates = (await readdir("/proc"))
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => readStat(Number(name)) ?? [])
    .filter(({ dead, startedAt }) => !dead && startedAt >= since);
  return Promise.all(
    candidates.map(async ({ pid, parent, group }) => {
      // It may have exited meanwhile, or belong to another user.
      const environment = await readFile(`/proc/${pid}/environ`, "latin1").catch(() => "");
      return { pid, parent, group, marked: environment.includes(mark) };
    }),
  );
}

async function listFromPs(): Promise<ProcessEntry[]> {
  const { stdout } = await promisify(execFile)("/bin/ps", ["-A", "-o", "pid=,ppid=,pgid=,state="]);
  return Array.from(stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z\s]/gm), ([, pid, parent, group]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    marked: false,
  }));
}
