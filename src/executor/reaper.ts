// A process of its own. Its input ends when its parent does, however that happens, and it then ends what is left.
import { linesOf } from "../util/lines.js";
import { trackTree } from "./tree.js";

const trees = new Map<string, () => Promise<void>>();
try {
  for await (const line of linesOf(process.stdin)) {
    const [treeId = "", root] = line.split(" ");
    if (root) trees.set(treeId, trackTree(Number(root), treeId));
    else trees.delete(treeId);
  }
} finally {
  await Promise.all([...trees.values()].map((endTree) => endTree()));
}
