import { z } from "zod";
import { GrammarError } from "../errors.js";
import { type Json, textOf } from "../json.js";
import type { RowDefinition } from "../row.js";
import { type AgentPlan, parseAgent } from "./agent.js";
import type { DocBlock } from "./doc-block.js";
import { parseFlow } from "./flow/parse.js";
import type { Sequence } from "./flow/tree.js";
import { type HttpTemplate, parseHttpTemplate, slotsOfRequest } from "./http-template.js";
import { type McpServer, parseMcpServer, slotsOfServer } from "./mcp-server.js";
import { type RowSandbox, rowSandbox } from "./row-sandbox.js";
import {
  type JsonTemplate,
  parseJsonTemplate,
  type Slot,
  secretsOfSlots,
  slotsOfJson,
  slotsOfText,
  type TextTemplate,
} from "./template.js";

/** What a row does when called, parsed once from its target, template and auth. */
export type Plan =
  | { kind: "http"; request: HttpTemplate }
  | { kind: "agent"; agent: AgentPlan }
  | { kind: "flow"; flow: Sequence }
  | { kind: "mcp"; server: McpServer }
  | { kind: "exec"; command: ExecTemplate }
  | { kind: "script"; code: string }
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
  if (row.target === "script") return { kind: "script", code: block.verbatim };
  const args = template === "" ? undefined : parseArgumentList(template);
  if (row.target === "exec")
    return { kind: "exec", command: { ...parseExecTemplate(args ?? []), sandbox: sandboxOf(row.server) } };
  if (args?.flatMap(slotsOfJson).some((slot) => "secret" in slot)) {
    throw new GrammarError(
      "invalid_row",
      "A vault variable can go only into an HTTP request or a process's environment.",
      "Remove it, or write $$ for a dollar sign.",
    );
  }
  return { kind: "fn", name: row.target, args };
}

export const isScriptRun = (plan: Plan): boolean => plan.kind === "fn" && plan.name === "script_run";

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
  if (plan.kind === "flow" || plan.kind === "agent" || plan.kind === "script") return [];
  if (plan.kind === "mcp") return slotsOfServer(plan.server);
  if (plan.kind === "http") return slotsOfRequest(plan.request);
  return plan.kind === "exec" ? slotsOfCommand(plan.command) : (plan.args ?? []).flatMap(slotsOfJson);
}

export const secretsOfPlan = (plan: Plan): string[] => secretsOfSlots(slotsOfPlan(plan));

export interface ExecTemplate {
  env: [string, TextTemplate][];
  program: string;
  /** A bare slot spreads an array argument over several elements. */
  args: (TextTemplate | Slot)[];
  sandbox?: RowSandbox;
}

const execServer = z.strictObject({ sandbox: rowSandbox }).nullable();

function sandboxOf(server: Json): RowSandbox | undefined {
  const read = execServer.safeParse(server);
  if (read.success) return read.data?.sandbox;
  throw invalidVector(
    "An exec row's server holds only its sandbox.",
    'Leave it out, or write {"sandbox": false} or {"sandbox": {"folders": ["/full/path"], "network": false}}.',
  );
}

/** Reads an argument vector. As in a shell, leading `NAME=value` elements set the environment. */
function parseExecTemplate(elements: JsonTemplate[]): ExecTemplate {
  const env: ExecTemplate["env"] = [];
  const words: ExecTemplate["args"] = [];
  for (const word of elements.map(wordOf)) {
    const [first, ...others] = Array.isArray(word) ? word : [];
    const assignment =
      words.length === 0 && typeof first === "string" && /^([A-Za-z_]\w*)=(.*)$/s.exec(first);
    if (assignment) env.push([assignment[1] ?? "", [assignment[2] ?? "", ...others]]);
    else words.push(word);
  }
  const [program, ...args] = words;
  if (!Array.isArray(program) || program.length === 0 || slotsOfText(program).length > 0) {
    throw invalidVector("An exec row must name its program.", 'Write the template as ["git", "log", "$1"].');
  }
  if (args.flatMap(slotsOfWord).some((slot) => "secret" in slot)) {
    throw invalidVector(
      "A vault variable cannot be a program's argument, where other users of the machine could read it.",
      'Pass it in the environment, as in ["API_KEY=$NAME", "program"], or write $$ for a dollar sign.',
    );
  }
  return { env, program: program.join(""), args };
}

function wordOf(element: JsonTemplate): TextTemplate | Slot {
  if ("text" in element) return element.text;
  if ("value" in element) return element.value;
  if ("literal" in element) return [textOf(element.literal)];
  throw invalidVector("An argument vector holds only strings.", "Remove the nested array or object.");
}

const slotsOfWord = (word: TextTemplate | Slot): Slot[] => (Array.isArray(word) ? slotsOfText(word) : [word]);

function slotsOfCommand({ env, args }: ExecTemplate): Slot[] {
  return [...env.map(([, value]) => value), ...args].flatMap(slotsOfWord);
}

const invalidVector = (message: string, fix: string): GrammarError =>
  new GrammarError("invalid_row", message, fix);
