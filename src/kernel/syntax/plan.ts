import { GrammarError } from "../errors.js";
import type { RowDefinition } from "../row.js";
import { type AgentPlan, parseAgent } from "./agent/plan.js";
import type { DocBlock } from "./doc-block.js";
import { type ExecTemplate, parseExecTemplate, slotsOfCommand } from "./exec-template.js";
import { parseFlow } from "./flow/parse.js";
import type { Sequence } from "./flow/tree.js";
import { type HttpTemplate, parseHttpTemplate, slotsOfRequest } from "./http-template.js";
import { type McpServer, parseMcpServer, slotsOfServer } from "./mcp-server.js";
import { type JsonTemplate, parseJsonTemplate, type Slot, secretsOfSlots, slotsOfJson } from "./template.js";

/** What a row does when called, parsed once from its target, template and auth. */
export type Plan =
  | { kind: "http"; request: HttpTemplate }
  | { kind: "agent"; agent: AgentPlan }
  | { kind: "flow"; flow: Sequence }
  | { kind: "mcp"; server: McpServer }
  | { kind: "exec"; command: ExecTemplate }
  /** Without `args`, the row's arguments pass through. */
  | { kind: "fn"; name: string; args?: JsonTemplate[] };

export function parsePlan(
  row: Pick<RowDefinition, "type" | "target" | "auth" | "server">,
  block: DocBlock,
): Plan {
  const { rest: template, restLine } = block;
  if (row.type === "agent") return { kind: "agent", agent: parseAgent(row.target, row.auth, block) };
  if (row.type === "flow") return { kind: "flow", flow: parseFlow(template, restLine) };
  if (row.type === "http")
    return { kind: "http", request: parseHttpTemplate(row.target, template, row.auth) };
  if (row.type === "mcp") return { kind: "mcp", server: parseMcpServer(row.server, row.auth) };
  const args = template === "" ? undefined : parseArgumentList(template);
  if (row.target === "exec") return { kind: "exec", command: parseExecTemplate(args ?? []) };
  if (args?.flatMap(slotsOfJson).some((slot) => "secret" in slot)) {
    throw new GrammarError(
      "invalid_row",
      "A vault variable can go only into an HTTP request or a process's environment.",
      "Remove it, or write $$ for a dollar sign.",
    );
  }
  return { kind: "fn", name: row.target, args };
}

function parseArgumentList(template: string): JsonTemplate[] {
  const parsed = template.startsWith("[") ? parseJsonTemplate(template) : undefined;
  if (parsed && "items" in parsed) return parsed.items;
  throw new GrammarError(
    "invalid_row",
    "A fn row's template must be a JSON array of the function's arguments.",
    'Write it as ["$1"], or leave it out to pass the arguments through.',
  );
}

export function slotsOfPlan(plan: Plan): Slot[] {
  if (plan.kind === "flow" || plan.kind === "agent") return [];
  if (plan.kind === "mcp") return slotsOfServer(plan.server);
  if (plan.kind === "http") return slotsOfRequest(plan.request);
  return plan.kind === "exec" ? slotsOfCommand(plan.command) : (plan.args ?? []).flatMap(slotsOfJson);
}

export const secretsOfPlan = (plan: Plan): string[] => secretsOfSlots(slotsOfPlan(plan));
