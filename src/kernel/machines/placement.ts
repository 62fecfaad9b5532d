import type { CallOptions } from "../context.js";
import { type Row, SERVER } from "../rows/row.js";
import type { Plan } from "../syntax/plan.js";

const runsCommand = (plan: Plan): boolean =>
  plan.kind === "exec" || (plan.kind === "fn" && plan.name === "local_exec");

/** Only such a row can name a machine. */
export const startsProcess = (plan: Plan): boolean =>
  runsCommand(plan) || (plan.kind === "mcp" && "process" in plan.server);

/**
 * Where a call's process runs, or undefined if it has none. A task's commands run where the task says, wherever
 * LOCAL_EXEC is. A row that names another machine stays there, where the task's folder means nothing.
 */
export function placementOf(
  { plan, definition, author }: Row,
  { machine: tasks, cwd, isTest }: Pick<CallOptions, "machine" | "cwd" | "isTest">,
): Pick<CallOptions, "machine" | "cwd"> | undefined {
  if (!startsProcess(plan)) return undefined;
  if (!runsCommand(plan)) return { machine: definition.machine };
  const own = isTest && author === SERVER ? undefined : definition.machine;
  return own && own !== tasks ? { machine: own, cwd: undefined } : { machine: tasks, cwd };
}
