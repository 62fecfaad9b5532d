import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, member, sizeOf, textOf } from "../../kernel/json.js";
import { typeOfValue, typesOf } from "../../kernel/json-schema.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import { isCutOff } from "../../kernel/machines/failures.js";
import type { Offload } from "../../kernel/metering/offload.js";
import type { Row } from "../../kernel/rows/row.js";
import { meteredSelect } from "../../kernel/select.js";
import { piecesInBody } from "../../kernel/syntax/body.js";
import { asPlainText, COMPOSERS_BY_KEY, type Composer } from "../../kernel/syntax/escapes.js";
import { isGiven } from "../../kernel/syntax/flow/check.js";
import { jsonTemplateOf, operandsOf } from "../../kernel/syntax/flow/operands.js";
import {
  type FlowNode,
  type Operand,
  PREV,
  type Reference,
  type Sequence,
  type Step,
} from "../../kernel/syntax/flow/tree.js";
import { fillJson, type Slot } from "../../kernel/syntax/template.js";
import { sleep, workTime } from "../../util/time.js";

/** These are about the caller or the flow as a whole, so `?:` does not take them for a failed test. */
const STOPS_THE_FLOW = ["approval_required", "revoked", "token_expired", "too_large"];

/** A test that was cut off may have succeeded, so neither branch is right. */
const isFailedTest = (error: unknown): boolean =>
  error instanceof GrammarError && !STOPS_THE_FLOW.includes(error.code) && !isCutOff(error);

const LONGEST_TURN_MS = 20;

export type CallStep = (step: Step, values: Values, signal: AbortSignal) => Promise<Json>;

const withPrevious = (values: Values, previous: Json): Values => ({
  ...values,
  bound: new Map(values.bound).set(PREV, previous),
});

/** Runs a flow's structure. Calling its rows is `callStep`'s job. */
export class FlowRun {
  private pausedAt = workTime();
  private readonly sizes = new WeakMap<object, number>();

  constructor(
    private readonly callStep: CallStep,
    private readonly limits: Limits,
    private readonly countStep: () => void,
    private readonly offload: Offload,
  ) {}

  async sequence(sequence: Sequence, values: Values, signal: AbortSignal): Promise<Json> {
    let result: Json = null;
    for (const { node, binds = PREV } of sequence) {
      result = await this.node(node, values, signal);
      values.bound.set(PREV, result).set(binds, result);
    }
    return result;
  }

  private async node(node: FlowNode, values: Values, signal: AbortSignal): Promise<Json> {
    // JSON and MERGE wait for nothing, so without a pause no timer and no other caller would get a turn.
    if (workTime() - this.pausedAt > LONGEST_TURN_MS) {
      await sleep(0);
      this.pausedAt = workTime();
    }
    signal.throwIfAborted();
    try {
      this.countStep();
      const result = await this.resultOf(node, values, signal);
      // Each MERGE can double a result without calling anything.
      this.checkSize(sizeOf(result, this.sizes));
      return result;
    } catch (error) {
      if (!(error instanceof GrammarError) || error.details.step !== undefined || signal.aborted) throw error;
      const step = node.kind === "step" ? node.key : node.kind.toUpperCase();
      const { line, column } = node.place;
      throw new GrammarError(
        error.code,
        `The step ${step} at line ${line}, column ${column} failed. ${error.message}`,
        error.fix,
        { ...error.details, step, line, column },
      );
    }
  }

  private checkSize(size: number): void {
    const { upstream_bytes } = this.limits;
    if (size > upstream_bytes) throw overLimit("The step's result", "upstream_bytes", upstream_bytes);
  }

  private async resultOf(node: FlowNode, values: Values, signal: AbortSignal): Promise<Json> {
    const previous = values.bound.get(PREV) ?? null;
    switch (node.kind) {
      case "step":
        return this.callStep(node, values, signal);
      case "json":
        return meteredSelect(node.expression)(previous, this.offload);
      case "merge":
        return Object.fromEntries(
          node.members.map(([name, operand]) => [name, evaluate(operand, values) ?? null]),
        );
      case "each":
        if (!Array.isArray(previous))
          throw new GrammarError(
            "invalid",
            "The previous result is not a list.",
            "Pick one out with a JSON step.",
          );
        if (previous.length > this.limits.each_items)
          throw overLimit("The list", "each_items", this.limits.each_items);
        return this.inParallel(previous, signal, (item, stop) =>
          this.node(node.each, withPrevious(values, item), stop),
        );
      case "parallel": {
        const branches = node.branches.map((branch) => ({ branch, own: withPrevious(values, previous) }));
        const results = await this.inParallel(branches, signal, ({ branch, own }, stop) =>
          this.sequence(branch, own, stop),
        );
        const earlier = new Map(values.bound);
        for (const [name, value] of branches.flatMap(({ own }) => [...own.bound]))
          if (earlier.get(name) !== value) values.bound.set(name, value);
        return results;
      }
      case "conditional": {
        const tested = await this.node(node.test, withPrevious(values, previous), signal).catch(
          (error: unknown) => {
            if (signal.aborted || !isFailedTest(error)) throw error;
          },
        );
        if (tested !== undefined) return this.node(node.onSuccess, withPrevious(values, tested), signal);
        return node.onFailure ? this.node(node.onFailure, withPrevious(values, previous), signal) : previous;
      }
    }
  }

  /** Results keep their order. The first failure stops the others, and they have ended before it is thrown. */
  private async inParallel<Item>(
    items: Item[],
    signal: AbortSignal,
    work: (item: Item, stop: AbortSignal) => Promise<Json>,
  ): Promise<Json[]> {
    const failed = new AbortController();
    const queue = items.entries();
    const results: Json[] = [];
    const errors: unknown[] = [];
    let size = 0;
    const worker = async (): Promise<void> => {
      const stop = AbortSignal.any([signal, failed.signal]);
      try {
        for (const [index, item] of queue) {
          results[index] = await work(item, stop);
          // A thousand results that each fit would fill the memory before their list was measured.
          size += sizeOf(results[index], this.sizes);
          this.checkSize(size);
        }
      } catch (error) {
        errors.push(error);
        failed.abort(
          new GrammarError(
            "cancelled",
            "Another branch of the flow failed.",
            "Check whether this step took effect.",
          ),
        );
      }
    };
    await Promise.all(items.slice(0, this.limits.flow_parallel).map(worker));
    if (errors.length > 0) throw errors[0];
    return results;
  }
}

/** The flow's arguments, and what `$PREV` and each binding stand for. */
type Values = { args: (Json | undefined)[]; bound: Map<string, Json> };

function resolve(reference: Reference, { args, bound }: Values): Json | undefined {
  if ("argument" in reference) return args[reference.argument];
  return reference.path.reduce<Json | undefined>((value, part) => {
    if (typeof part === "number") return Array.isArray(value) ? value.at(part) : undefined;
    return isJsonObject(value) ? member(value, part) : undefined;
  }, bound.get(reference.name));
}

const referenceAt = ({ references }: Operand, slot: Slot): Reference =>
  references["argument" in slot ? slot.argument : -1] as Reference;

/** An operand that is one reference is that value, whatever its type. Any other is text. */
function evaluate(operand: Operand, values: Values, compose: Composer = asPlainText): Json | undefined {
  const [only, other] = operand.template;
  if (typeof only === "object" && other === undefined && !operand.isQuoted)
    return resolve(referenceAt(operand, only), values);
  const texts = [""];
  const inserted: string[] = [];
  for (const part of operand.template) {
    if (typeof part === "string") {
      texts.push(texts.pop() + part);
      continue;
    }
    const reference = referenceAt(operand, part);
    const value = resolve(reference, values);
    if (value === undefined && "name" in reference) {
      throw new GrammarError(
        "invalid",
        `$${reference.source} found nothing.`,
        `Correct the path, or write \${${reference.name}} if what follows it is text.`,
      );
    }
    inserted.push(value === undefined ? "" : textOf(value));
    texts.push("");
  }
  return compose(texts, inserted);
}

/** The body is split first, and values go into the pieces, so no value can change where one ends. */
export function argumentsOf(
  step: Step,
  { definition: { input_schema: schema } }: Row,
  values: Values,
): Record<string, Json | undefined> {
  const order = schema["x-arg-order"];
  const entries = operandsOf(step, piecesInBody(schema)).map((operand, index) => {
    const name = order[index] ?? `$${index + 1}`;
    if (!isGiven(operand)) return [name, undefined];
    const types = typesOf(schema.properties[name], schema);
    const json = jsonTemplateOf(operand, types);
    if (json) return [name, fillJson(json, (slot) => resolve(referenceAt(operand, slot), values))];
    const value = evaluate(operand, values, COMPOSERS_BY_KEY.get(step.key));
    const becomesText =
      typeof value === "object" &&
      value !== null &&
      types.includes("string") &&
      !types.includes(typeOfValue(value));
    return [name, becomesText ? textOf(value) : value];
  });
  return Object.fromEntries(entries);
}
