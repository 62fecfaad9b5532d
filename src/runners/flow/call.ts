import { errorOf, type Failure } from "../../kernel/answer.js";
import type { Authority } from "../../kernel/authority/authority.js";
import { actingFor } from "../../kernel/authority/narrowed.js";
import { OWNER_ACTOR } from "../../kernel/caller.js";
import type { CallContext } from "../../kernel/context.js";
import type { PreparedCall } from "../../kernel/dispatch/runner.js";
import { secrecyOf } from "../../kernel/dispatch/secrecy.js";
import { GrammarError } from "../../kernel/errors.js";
import { type Json, type JsonObject, member } from "../../kernel/json.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import { isCutOff } from "../../kernel/machines/failures.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { rowsReached } from "../../kernel/rows/flows.js";
import type { Row } from "../../kernel/rows/row.js";
import { type FlowNode, keysOf, type Sequence } from "../../kernel/syntax/flow/tree.js";
import { Semaphore } from "../../util/concurrency.js";
import { argumentsOf, type CallStep, FlowRun } from "./run.js";

export interface FlowParts {
  directory: Directory;
  authority: Authority;
  limits: Limits;
}

export function flowCall(
  row: Row,
  flow: Sequence,
  args: JsonObject,
  { directory, authority, limits }: FlowParts,
): PreparedCall {
  async function run(context: CallContext): Promise<Json> {
    const { caller, tree } = context;
    const lender = await authority.callerNamed(row.author);
    // Were a token's flow to act as whoever calls it, its writer would gain that caller's power.
    const actsAs = [OWNER_ACTOR, caller.actor].includes(row.author) ? caller : actingFor(lender, caller);
    const steps = new Map<string, Row>();
    for (const key of keysOf(flow)) steps.set(key, await directory.require(key, caller));
    // One step's result is the next one's argument, so if one is lent, the caller may read none.
    const isLent = [...steps.values()].some(({ definition }) => !caller.mayCall(definition));
    const confidential = (await secrecyOf(row, directory)).steps;
    const slots = new Semaphore(limits.flow_parallel);
    let ran = false;

    const callStep: CallStep = async (step, values, signal) => {
      const call = { key: step.key, args: argumentsOf(step, steps.get(step.key) as Row, values) };
      const answer = await slots.run(signal, async () => {
        await caller.confirm();
        context.progress({ message: step.key });
        return context.call(call, {
          caller: actsAs,
          lender,
          isInFlow: true,
          lentBy: context.lentBy ?? (isLent ? lender.actor : undefined),
          isConfidential: context.isConfidential || confidential?.has(step),
          cancelSignal: signal,
        });
      });
      ran ||= answer.ran;
      if (answer.ok) return answer.result;
      throw failureOfStep(answer, isLent);
    };
    const countStep = (): void => {
      if (++tree.used.steps > limits.flow_steps)
        throw overLimit("The number of steps", "flow_steps", limits.flow_steps);
    };
    const values = {
      args: row.definition.input_schema["x-arg-order"].map((name) => member(args, name)),
      bound: new Map(),
    };
    try {
      return await new FlowRun(callStep, limits, countStep, context.offload).sequence(
        flow,
        values,
        context.signal,
      );
    } catch (error) {
      throw error instanceof GrammarError ? error.withDetails({ ran }) : error;
    }
  }

  const reached = async (): Promise<Row[]> =>
    [...(await rowsReached(directory, keysOf(flow))).values()].flatMap((step) => step.row ?? []);

  return {
    reachesOutside: true,
    shape: () => ({ args, plan: planOf(flow) }),
    steps: reached,
    withSecrets: () => run,
  };
}

/** The step's ARGS and EX would mislead the flow's caller, and what a lent step answered is not theirs to see. */
function failureOfStep(
  { receipt, args: _args, ex: _ex, step: _step, ...failure }: Failure,
  isLent: boolean,
): GrammarError {
  const whole = errorOf(failure as Failure);
  const state = isCutOff(whole) ? "interrupted" : undefined;
  const advice = state ? "Check whether it took effect." : "Check the flow's arguments.";
  const error = isLent
    ? new GrammarError(
        failure.error,
        `Its error was ${failure.error}.`,
        `${advice} The owner can read the cause in step_receipt.`,
        { status: failure.status, state },
      )
    : whole;
  return error.withDetails({ step_receipt: receipt });
}

/** A flow's structure, as `shape` shows it. */
function planOf(sequence: Sequence): JsonObject[] {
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
