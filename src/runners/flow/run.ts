import { GrammarError } from "../../kernel/errors.js";
import { type Json, sizeOf } from "../../kernel/json.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import { compileSelect } from "../../kernel/select.js";
import { type FlowNode, PREV, type Sequence, type Step } from "../../kernel/syntax/flow/tree.js";
import { sleep } from "../../util/time.js";
import { evaluate, type Values } from "./values.js";

/** These are about the caller or the flow as a whole, so `?:` does not take them for a failed test. */
const STOPS_THE_FLOW = ["approval_required", "revoked", "token_expired", "too_large"];

const LONGEST_TURN_MS = 20;

export type CallStep = (step: Step, values: Values, signal: AbortSignal) => Promise<Json>;

const withPrevious = (values: Values, previous: Json): Values => ({
  ...values,
  bound: new Map(values.bound).set(PREV, previous),
});

/** Runs a flow's structure. Calling its rows is `callStep`'s job. */
export class FlowRun {
  private pausedAt = performance.now();
  private readonly sizes = new WeakMap<object, number>();

  constructor(
    private readonly callStep: CallStep,
    private readonly limits: Limits,
    private readonly countStep: () => void,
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
    if (performance.now() - this.pausedAt > LONGEST_TURN_MS) {
      await sleep(0);
      this.pausedAt = performance.now();
    }
    signal.throwIfAborted();
    try {
      this.countStep();
      const result = await this.resultOf(node, values, signal);
      // Each MERGE can double a result without calling anything.
      if (sizeOf(result, this.sizes) > this.limits.upstream_bytes)
        throw overLimit("The step's result", "upstream_bytes", this.limits.upstream_bytes);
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

  private async resultOf(node: FlowNode, values: Values, signal: AbortSignal): Promise<Json> {
    const previous = values.bound.get(PREV) ?? null;
    switch (node.kind) {
      case "step":
        return this.callStep(node, values, signal);
      case "json":
        return compileSelect(node.expression)(previous);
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
        return this.atOnce(previous, signal, (item, stop) =>
          this.node(node.each, withPrevious(values, item), stop),
        );
      case "parallel": {
        const branches = node.branches.map((branch) => ({ branch, own: withPrevious(values, previous) }));
        const results = await this.atOnce(branches, signal, ({ branch, own }, stop) =>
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
            if (signal.aborted || !(error instanceof GrammarError) || STOPS_THE_FLOW.includes(error.code))
              throw error;
          },
        );
        if (tested !== undefined) return this.node(node.onSuccess, withPrevious(values, tested), signal);
        return node.onFailure ? this.node(node.onFailure, withPrevious(values, previous), signal) : previous;
      }
    }
  }

  /** Results keep their order. The first failure stops the others, and they have ended before it is thrown. */
  private async atOnce<Item>(
    items: Item[],
    signal: AbortSignal,
    work: (item: Item, stop: AbortSignal) => Promise<Json>,
  ): Promise<Json[]> {
    const failed = new AbortController();
    const queue = items.entries();
    const results: Json[] = [];
    const errors: unknown[] = [];
    const worker = async (): Promise<void> => {
      const stop = AbortSignal.any([signal, failed.signal]);
      try {
        for (const [index, item] of queue) results[index] = await work(item, stop);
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
