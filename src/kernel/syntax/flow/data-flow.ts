import { type FlowNode, type Operand, PREV, type Sequence, type Step } from "./tree.js";

/** A step's arguments, and which of its values its row holds to be secret. */
export type StepSecrets = { operands: { operand: Operand; isSecret: boolean }[]; isResultSecret: boolean };

type FlowSecrets = { args: number[]; steps: Set<Step>; isResultSecret: boolean };

const SECRET = "secret";

/** An argument's index, or a node's result. */
type Value = number | FlowNode | typeof SECRET;

/**
 * The values of a flow that may hold a secret: those that go into one, come out of one, or share a source with
 * one. A step may change a value past recognising, so this goes by where values pass and not by what they are.
 */
export function secretsOfFlow(flow: Sequence, describe: (step: Step) => StepSecrets): FlowSecrets {
  const links = new Map<Value, Value[]>();
  const bound = new Map<string, Value>();

  function link(one: Value, others: (Value | undefined)[]): Value {
    for (const other of others.filter((value) => value !== undefined)) {
      links.set(one, [...(links.get(one) ?? []), other]);
      links.set(other, [...(links.get(other) ?? []), one]);
    }
    return one;
  }

  const sources = ({ references }: Operand, previous?: Value): (Value | undefined)[] =>
    references.map((source) =>
      "argument" in source ? source.argument : source.name === PREV ? previous : bound.get(source.name),
    );

  function ofSequence(sequence: Sequence, first?: Value): Value | undefined {
    let previous = first;
    for (const { node, binds } of sequence) {
      previous = ofNode(node, previous);
      // Parallel branches may each see a different value under one name.
      if (binds) bound.set(binds, link(previous, [bound.get(binds)]));
    }
    return previous;
  }

  function ofNode(node: FlowNode, previous?: Value): Value {
    switch (node.kind) {
      case "step": {
        const { operands, isResultSecret } = describe(node);
        for (const { operand, isSecret } of operands)
          link(isSecret ? SECRET : node, sources(operand, previous));
        return link(node, isResultSecret ? [SECRET] : []);
      }
      case "json":
        return link(node, [previous]);
      case "merge":
        return link(
          node,
          node.members.flatMap(([, operand]) => sources(operand, previous)),
        );
      case "each":
        return link(node, [ofNode(node.each, previous)]);
      case "parallel":
        return link(
          node,
          node.branches.map((branch) => ofSequence(branch, previous)),
        );
      case "conditional":
        return link(node, [
          ofNode(node.onSuccess, ofNode(node.test, previous)),
          node.onFailure ? ofNode(node.onFailure, previous) : previous,
        ]);
    }
  }

  const result = ofSequence(flow);
  const secret = new Set<Value | undefined>([SECRET]);
  // A set's iterator also visits what is added on the way.
  for (const value of secret) for (const next of links.get(value as Value) ?? []) secret.add(next);
  return {
    args: [...secret].filter((value) => typeof value === "number"),
    steps: new Set(
      [...secret].filter((value): value is Step => typeof value === "object" && value.kind === "step"),
    ),
    isResultSecret: secret.has(result),
  };
}
