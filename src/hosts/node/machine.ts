import { hostname } from "node:os";
import { newId } from "../../kernel/hash.js";
import type { Machine } from "../../kernel/ledger/nodes.js";

const nodesOfThisProcess = new Set<string>();

export function isProcessRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

export function joinMachine(): Machine & { leave(): void } {
  const node = newId("node");
  nodesOfThisProcess.add(node);
  return {
    node,
    name: hostname(),
    pid: process.pid,
    // A restarted container gets the process id that the dead one had.
    isRunning: ({ id, pid }) => (pid === process.pid ? nodesOfThisProcess.has(id) : isProcessRunning(pid)),
    leave: () => nodesOfThisProcess.delete(node),
  };
}
