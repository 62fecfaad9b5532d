import { once } from "node:events";
import { readFileSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { start } from "./start.js";

interface ProcessEntry {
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
function processTable(root: number, mark: string): () => Promise<ProcessEntry[]> {
  const since = readStat(root)?.startedAt;
  return since === undefined ? listFromPs : () => listFromProc(since, mark);
}

type Stat = Omit<ProcessEntry, "marked"> & { dead: boolean; startedAt: number };

/** Synchronous, since /proc is in memory, and a busy server would take seconds to await every process. */
function readStat(pid: number): Stat | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    // The program's name comes first, in parentheses, and may hold anything.
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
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
  const stdout = await outputOf("/bin/ps", "-A", "-o", "pid=,ppid=,pgid=,state=");
  return Array.from(stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z\s]/gm), ([, pid, parent, group]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    marked: false,
  }));
}

/** Descendants inherit it, so it identifies one that has left both its parent and its group. */
export const TREE_VARIABLE = "PROCESS_TREE_ID";

const POLL_MS = 50;
/** Time to remove lock files and the like, between SIGTERM and SIGKILL. */
const GRACE_MS = 500;
/** A process that is stuck in the kernel, or is another user's, must not hold the call for ever. */
const MAX_KILL_ROUNDS = 20;

/** `askFirst` gives the process its chance to exit before any signal. */
export type EndTree = (askFirst?: () => Promise<unknown>) => Promise<void>;

/** Gives the function that ends a process, which leads its own group, and all that descend from it. */
export function trackTree(root: number, treeId: string): EndTree {
  if (process.platform === "win32") {
    return async () => void (await outputOf("taskkill", "/pid", `${root}`, "/t", "/f").catch(() => ""));
  }
  const list = processTable(root, `${TREE_VARIABLE}=${treeId}`);
  let members: ProcessEntry[] = [];
  const anyAlive = async (): Promise<boolean> => {
    members = membersOf(await list().catch(() => []), root, members);
    return members.length > 0;
  };
  const signalAll = (signal: NodeJS.Signals): void => {
    send(-root, signal);
    for (const { pid, group } of members) if (group !== root) send(pid, signal);
  };

  return async (askFirst) => {
    // The tree is listed before any signal, while parents still lead to their children.
    await anyAlive();
    await askFirst?.();
    signalAll("SIGTERM");
    const deadline = performance.now() + GRACE_MS;
    for (let wait = 2; (await anyAlive()) && performance.now() < deadline; wait *= 2)
      await sleep(Math.min(wait, POLL_MS));
    for (let round = 0; round < MAX_KILL_ROUNDS; round++) {
      signalAll("SIGKILL");
      if (!(await anyAlive())) return;
      await sleep(POLL_MS);
    }
  };
}

function membersOf(table: ProcessEntry[], root: number, earlier: ProcessEntry[]): ProcessEntry[] {
  const known = new Set(earlier.map(({ pid }) => pid));
  const members = new Set(
    table.filter(({ pid, group, marked }) => marked || group === root || known.has(pid)),
  );
  // Iterating a Set visits what is added on the way, so this reaches every generation.
  for (const { pid } of members) {
    for (const entry of table) if (entry.parent === pid || entry.group === pid) members.add(entry);
  }
  return [...members];
}

async function outputOf(...argv: string[]): Promise<string> {
  const child = start({ command: { argv }, env: process.env, stdio: ["ignore", "pipe", "ignore"] });
  const [output] = await Promise.all([child.stdout ? text(child.stdout) : "", once(child, "close")]);
  return output;
}

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has exited already, or is not ours to end.
  }
}
