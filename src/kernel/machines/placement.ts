import type { CallOptions } from "../context.js";
import { GrammarError } from "../errors.js";
import type { Row } from "../rows/row.js";
import type { Plan } from "../syntax/plan.js";

const runsCommand = (plan: Plan): boolean =>
  plan.kind === "exec" || (plan.kind === "fn" && plan.name === "local_exec");

/** Only such a row can name a machine. */
export const startsProcess = (plan: Plan): boolean =>
  runsCommand(plan) || (plan.kind === "mcp" && "process" in plan.server);

type Placing = Pick<CallOptions, "machine" | "cwd" | "isTaskCommand">;

/** Where a call's process runs, or undefined if it has none. A task's own commands run where the task says. */
export function placementOf({ plan, definition }: Row, options: Placing): { machine?: string } | undefined {
  if (!startsProcess(plan)) return undefined;
  return { machine: options.isTaskCommand ? options.machine : definition.machine };
}

/** A machine times a test's command itself. By the server's clock, a stalled link would look like a slow test. */
export const isTimedByMachine = (row: Row, options: CallOptions): boolean =>
  options.isTest === true && runsCommand(row.plan) && Boolean(placementOf(row, options)?.machine);

const named = (machine?: string): string => (machine ? `the machine ${machine}` : "the server");

/** Moving LOCAL_EXEC takes a computer from every token. Otherwise a task made earlier would keep it a shell there. */
export function requireWithinReach({ definition }: Row, options: CallOptions): void {
  const { isTaskCommand, caller, machine } = options;
  if (!isTaskCommand || caller.kind === "owner" || machine === definition.machine) return;
  throw new GrammarError(
    "scope_mismatch",
    `A token made this task, so its commands cannot run on ${named(machine)}, where LOCAL_EXEC does not run.`,
    "Ask the owner to revise the task's machine, or to read its tests and retry it with adopt.",
  );
}

/** Run elsewhere, a row would judge other files. Sent to the checkout, it would take its secrets where the owner did not. */
export function requireBesideCheckout(row: Row, options: Placing): void {
  const { machine } = placementOf(row, options) ?? {};
  if (!options.cwd || !runsCommand(row.plan) || machine === options.machine) return;
  throw new GrammarError(
    "invalid",
    `${row.definition.key} runs on ${named(machine)}, and the work that it should test is on ${named(options.machine)}.`,
    "Ask the owner to give the row the task's machine, or to make the test a command.",
  );
}
