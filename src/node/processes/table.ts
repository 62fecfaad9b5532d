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
  try {
    const { startedAt } = parseStat(readFileSync(`/proc/${root}/stat`, "latin1"));
    return () => listFromProc(startedAt, mark);
  } catch {
    return listFromPs;
  }
}

function parseStat(text: string): { dead: boolean; parent: number; group: number; startedAt: number } {
  // The program's name comes first, in parentheses, and may hold anything.
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  const [state, parent, group] = fields;
  return { dead: state === "Z", parent: Number(parent), group: Number(group), startedAt: Number(fields[19]) };
}

async function listFromProc(since: number, mark: string): Promise<ProcessEntry[]> {
  const entries: ProcessEntry[] = [];
  for (const pid of (await readdir("/proc")).filter((name) => /^\d+$/.test(name))) {
    // A process may exit meanwhile, or belong to another user.
    const read = (file: string) => readFile(`/proc/${pid}/${file}`, "latin1").catch(() => "");
    const stat = await read("stat");
    if (!stat) continue;
    const { dead, parent, group, startedAt } = parseStat(stat);
    if (dead || startedAt < since) continue;
    entries.push({ pid: Number(pid), parent, group, marked: (await read("environ")).includes(mark) });
  }
  return entries;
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
