import type { JsonObject } from "../../kernel/json.js";
import type { FlowNode, Sequence } from "../../kernel/syntax/flow/tree.js";

/** A flow's structure, as `shape` shows it. */
export function planOf(sequence: Sequence): JsonObject[] {
  return sequence.map(({ node, binds }) => ({ ...planOfNode(node), binds }));
}

function planOfNode(node: FlowNode): JsonObject {
  switch (node.kind) {
    case "step":
      return { call: node.key, body: node.body };
    case "json":
      return { json: node.expression };
    case "merge":
      return { merge: Object.fromEntries(node.members.map(([name, { written }]) => [name, written])) };
    case "each":
      return { each: planOfNode(node.each) };
    case "parallel":
      return { parallel: node.branches.map(planOf) };
    case "conditional":
      return {
        test: planOfNode(node.test),
        on_success: planOfNode(node.onSuccess),
        on_failure: node.onFailure && planOfNode(node.onFailure),
      };
  }
}
