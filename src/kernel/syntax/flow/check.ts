import { typesOf } from "../../json-schema.js";
import type { InputSchema } from "../../row.js";
import { piecesInBody } from "../body.js";
import { jsonTemplateOf, operandsOf } from "./operands.js";
import { type FlowNode, flowError, type Operand, PREV, type Sequence, type Step } from "./tree.js";

/** Refuses unbound names and wrong numbers of arguments. */
export function checkFlow(
  flow: Sequence,
  argumentCount: number,
  schemaOf: (step: Step) => InputSchema,
): void {
  const checkReferences = ({ references }: Operand, bound: Set<string>): void => {
    for (const reference of references) {
      const { source, place } = reference;
      if ("argument" in reference && reference.argument >= argumentCount) {
        throw flowError(
          place,
          `The flow uses $${source}, which ARGS does not give.`,
          `Add "$${source} = name - what it is" to ARGS, or write $$ for a dollar sign.`,
        );
      }
      if ("name" in reference && !bound.has(reference.name)) {
        throw flowError(
          place,
          `$${reference.name} has no value here.`,
          "Bind it with => after an earlier step. $PREV needs an earlier step too.",
        );
      }
    }
  };

  const checkStep = (step: Step, bound: Set<string>): void => {
    const schema = schemaOf(step);
    const { "x-arg-order": order, required = [], properties } = schema;
    const operands = operandsOf(step, piecesInBody(schema));
    if (operands.length > order.length)
      throw flowError(step.bodyPlace, `${step.key} takes no arguments.`, "Leave its body empty.");
    const missing = order.find(
      (name, index) =>
        required.includes(name) && properties[name]?.default === undefined && !isGiven(operands[index]),
    );
    if (missing)
      throw flowError(
        step.place,
        `${step.key} needs its argument ${missing}.`,
        `Give it ${order.join("|")}, separated by pipes.`,
      );
    const last = operands.at(-1);
    const takesNoPipes = /^(?:integer|number|boolean)$/.test(String(properties[order.at(-1) ?? ""]?.type));
    if (takesNoPipes && operands.length === order.length && last?.numbered.includes("|")) {
      throw flowError(
        step.place,
        `${step.key} is given more than its ${order.length} arguments.`,
        `Give it ${order.join("|")}.`,
      );
    }
    for (const [index, operand] of operands.entries()) {
      checkReferences(operand, bound);
      try {
        jsonTemplateOf(operand, typesOf(properties[order[index] ?? ""], schema));
      } catch {
        throw flowError(
          step.place,
          `The argument ${order[index]} of ${step.key} is not JSON.`,
          'Write it as {"name": "$1"}, on one line.',
        );
      }
    }
  };

  /** Gives the names that the node binds for what follows it. */
  const checkNode = (node: FlowNode, bound: Set<string>): string[] => {
    if ((node.kind === "json" || node.kind === "each") && !bound.has(PREV)) {
      throw flowError(
        node.place,
        `${node.kind.toUpperCase()} works on the previous result, and there is none.`,
        "Put a step before it. MERGE: list=$1 makes one of an argument.",
      );
    }
    if (node.kind === "step") checkStep(node, bound);
    if (node.kind === "merge") for (const [, operand] of node.members) checkReferences(operand, bound);
    if (node.kind === "each") checkNode(node.each, bound);
    if (node.kind === "conditional") {
      checkNode(node.test, bound);
      checkNode(node.onSuccess, new Set([...bound, PREV]));
      if (node.onFailure) checkNode(node.onFailure, bound);
    }
    return node.kind === "parallel" ? node.branches.flatMap((branch) => checkSequence(branch, bound)) : [];
  };

  const checkSequence = (sequence: Sequence, outer: Set<string>): string[] => {
    const bound = new Set(outer);
    for (const { node, binds = PREV } of sequence)
      for (const name of [...checkNode(node, bound), binds, PREV]) bound.add(name);
    return [...bound];
  };

  checkSequence(flow, new Set());
}

export const isGiven = (operand: Operand | undefined): operand is Operand =>
  operand !== undefined && (operand.isQuoted || operand.template.length > 0);
