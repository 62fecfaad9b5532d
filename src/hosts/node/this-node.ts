import { hostname } from "node:os";
import { newId } from "../../kernel/hash.js";
import type { ThisNode } from "../../kernel/ledger/nodes.js";
import { isProcessRunning } from "./process-ids.js";

const nodesOfThisProcess = new Set<string>();

export function thisNode(): ThisNode & { leave(): void } {
  const node = newId("node");
  nodesOfThisProcess.add(node);
  return {
    id: node,
    hostname: hostname(),
    pid: process.pid,
    // A restarted container gets the process id that the dead one had.
    isRunning: ({ id, pid }) => (pid === process.pid ? nodesOfThisProcess.has(id) : isProcessRunning(pid)),
    leave: () => nodesOfThisProcess.delete(node),
  };
}
