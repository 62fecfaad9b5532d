import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { type ProcessEntry, processTable } from "./table.js";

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
    return () =>
      new Promise((resolve) => execFile("taskkill", ["/pid", `${root}`, "/t", "/f"], () => resolve()));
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
    while ((await anyAlive()) && performance.now() < deadline) await sleep(POLL_MS);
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

function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has exited already, or is not ours to end.
  }
}
