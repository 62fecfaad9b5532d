import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import { scrubbedEnvironment } from "./environment.js";

const require = createRequire(import.meta.url);

/** So that a run of short commands shares one reaper. */
const LINGER_MS = 30_000;

const roots = new Map<string, number>();
let reaper: Socket | undefined;
let dismissal: NodeJS.Timeout | undefined;

/** Has a tree ended if this process dies first, even by SIGKILL. Gives the function that calls that off. */
export function endIfOrphaned(root: number, treeId: string): () => void {
  clearTimeout(dismissal);
  roots.set(treeId, root);
  if (reaper) reaper.write(`${treeId} ${root}\n`);
  else startReaper();
  return () => {
    if (!roots.delete(treeId)) return;
    reaper?.write(`${treeId}\n`);
    if (roots.size === 0) dismissal = setTimeout(dismiss, LINGER_MS).unref();
  };
}

function startReaper(): void {
  const child = spawn(process.execPath, [require.resolve("#process-reaper")], {
    env: scrubbedEnvironment(),
    stdio: ["pipe", "ignore", "ignore"],
    // A signal to this process's whole group must not reach it.
    detached: true,
    windowsHide: true,
  });
  const input = child.stdin as Socket;
  // The next tree starts another, which is told of them all.
  const forget = (): void => {
    if (reaper === input) reaper = undefined;
  };
  child.on("error", forget).on("exit", forget).unref();
  reaper = input.on("error", forget).unref();
  for (const [treeId, root] of roots) input.write(`${treeId} ${root}\n`);
}

function dismiss(): void {
  reaper?.end();
  reaper = undefined;
}
