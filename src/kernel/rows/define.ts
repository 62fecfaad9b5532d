import { Scope } from "../authority/scope.js";
import type { Capability } from "../capability.js";
import { compileCheck } from "../checks.js";
import { GrammarError, quoted } from "../errors.js";
import { startsProcess } from "../machines/placement.js";
import { effectOfMethod, type InputSchema, type RowDefinition } from "../row.js";
import { exampleOf, expectationsOf, parseDocBlock } from "../syntax/doc-block.js";
import { checkPlacement, placementsOf } from "../syntax/placement.js";
import { type Plan, parsePlan, slotsOfPlan } from "../syntax/plan.js";
import type { Draft } from "./draft.js";
import { derivedSchema, givenSchema, isDerived } from "./input-schema.js";
import { Row } from "./row.js";

const DEFAULT_TIMEOUT_MS = 30_000;
/** For the rows that choose their own calls. */
const LONG_TIMEOUT_MS = 300_000;

export type Functions = ReadonlyMap<string, Capability>;

export interface Defined {
  row: Row;
  warnings: string[];
}

/**
 * @reference format Row definitions
 * A row has the fields of [`DIR_PUT`](rows.md#dir_put), and runs on any server with the same vault names.
 *
 * | Field | Rule |
 * |---|---|
 * | `key` | A letter, then up to 63 letters, digits and underscores, in any case |
 * | `target` | `METHOD url` for `http`; a function, `exec` or `script` for `fn`; a tool for `mcp`; a model for `agent`; none for `flow` |
 * | `content` | The [documentation block](#documentation-block), then the [template](#templates) |
 * | `auth` | See [Credentials](#credentials) |
 * | `input_schema` | JSON Schema 2020-12, ordered by `x-arg-order`. A property with `x-rest: true` takes the rest of a body |
 * | `ontology`, `provider` | By default `general`, and the target's domain or `local` |
 * | `tier` | `core` rows are listed to MCP clients. `standard` (the default) and `deep` are found by search |
 * | `effect` | By default from the method or a flow's steps, else `write` |
 * | `timeout_ms` | By default 30,000, and longer for agents and scripts |
 * | `enabled` | A disabled row is refused, and left out of search |
 *
 * The server sets `needs`, `test_state`, `tested_at`, `test_receipt`, `last_response`, `invocation_curl`, `author`,
 * the times and `hash`. That is the SHA-256 of the definition as RFC 8785 JSON, with nulls, without `output_schema`,
 * and with `machine` only if set.
 *
 * On the server's own rows (provider `grammar`) you can change `tier`, `enabled` and `LOCAL_EXEC`'s `machine`, and
 * upgrades keep that. Those that sign in and out or enable others cannot be disabled. Their keys are reserved, as are
 * the prefixes `ARTICLE_`, `AUDIT_`, `BLOCK_`, `DIR_`, `GRAMMAR_`, `OBJECT_`, `RECEIPT_`, `REVIEW_`, `SESSION_`,
 * `TASK_`, `TOKEN_`, `VAULT_` and `WORK_`. `STRIPE_BALANCE` and `IMSG_SEND` (macOS, untried) are ordinary rows that
 * you may delete.
 */

/** A draft with every default filled in. */
export function withDefaults(draft: Draft, input_schema: InputSchema, functions: Functions): RowDefinition {
  const { key, type, target, content } = draft;
  const auth = draft.auth?.trim() || null;
  const server = draft.server ?? null;
  const plan = parsePlan({ type, target, auth, server }, parseDocBlock(content));
  return {
    key,
    type,
    target,
    content,
    auth,
    server,
    input_schema,
    ontology: draft.ontology ?? "general",
    provider: draft.provider ?? providerOf(plan),
    tier: draft.tier ?? "standard",
    effect: draft.effect ?? (plan.kind === "http" ? effectOfMethod(plan.request.method) : "write"),
    sensitive: draft.sensitive ?? (plan.kind === "fn" && functions.get(plan.name)?.sensitive === true),
    enabled: draft.enabled ?? true,
    timeout_ms:
      draft.timeout_ms ?? (["agent", "script"].includes(plan.kind) ? LONG_TIMEOUT_MS : DEFAULT_TIMEOUT_MS),
    machine: draft.machine || undefined,
  };
}

/** `github` for api.github.com. */
function providerOf(plan: Plan): string {
  if (plan.kind === "agent") return plan.agent.model?.provider ?? "local";
  const labels = plan.kind === "http" ? new URL(plan.request.origin).hostname.split(".") : [];
  if (labels.length < 2 || /^\d+$/.test(labels.at(-1) ?? "")) return "local";
  return (/^(?:co|com|org|net|gov|ac)$/.test(labels.at(-2) ?? "") ? labels.at(-3) : labels.at(-2)) ?? "local";
}

/** Turns a draft into a row, or refuses it. `previous` is the row that it replaces. */
export async function defineRow(
  draft: Draft,
  author: string,
  functions: Functions,
  previous?: RowDefinition,
): Promise<Defined> {
  try {
    if (!parseDocBlock(draft.content).labels.WHAT) {
      throw invalid(
        "The documentation block has no WHAT.",
        'Start content with "# WHAT: " and one sentence.',
      );
    }
    const given = draft.input_schema;
    const follows =
      !given || isDerived(given, draft.content) || (previous && isDerived(given, previous.content));
    const schema = follows ? derivedSchema(draft.content) : await givenSchema(given, draft.content);
    const row = new Row(withDefaults(draft, schema, functions), author);
    checkPlan(row, functions);
    for (const line of expectationsOf(row.block)) await compileCheck(line);
    return { row, warnings: warningsFor(row, draft) };
  } catch (error) {
    if (!(error instanceof GrammarError) || error.code === "too_large") throw error;
    throw new GrammarError("invalid_row", `${draft.key}: ${error.message}`, error.fix, {
      ...error.details,
      key: draft.key,
    });
  }
}

export function checkMachine({ plan, definition }: Row): void {
  if (definition.machine && !startsProcess(plan))
    throw invalid(
      "machine applies only to LOCAL_EXEC, exec rows and MCP servers with a command.",
      "Leave it out.",
    ).withDetails({ field: "machine" });
}

function checkPlan(row: Row, functions: Functions): void {
  const { plan, definition } = row;
  const { target, auth, server, input_schema } = definition;
  const count = input_schema["x-arg-order"].length;
  for (const slot of slotsOfPlan(plan)) {
    if ("argument" in slot && slot.argument >= count) {
      const name = `$${slot.argument + 1}`;
      throw invalid(
        `The row uses ${name}, which ARGS does not give.`,
        `Add "${name} = name - what it is" to ARGS, or write $$ for a dollar sign.`,
      );
    }
  }
  if (plan.kind === "fn" && !functions.has(plan.name)) {
    throw invalid(
      `The server has no function ${quoted(target)}.`,
      `Use exec, script, or one of: ${[...functions.keys()].join(", ")}.`,
    );
  }
  if (plan.kind === "script" && plan.code.trim() === "")
    throw invalid("A script row has no code.", "Write the body of an async function after the block.");
  if (plan.kind === "flow" && target !== "")
    throw invalid("A flow has no target.", "Leave it out, and write the steps after the block.");
  if (plan.kind === "mcp" && target === "")
    throw invalid("An mcp row has no target.", "Set it to the name of the upstream's tool.");
  if (auth !== null && !["http", "mcp", "agent"].includes(plan.kind))
    throw invalid("auth applies only to http, mcp and agent rows.", "Leave it out.");
  // Reading the scope refuses a term that is not one.
  if (plan.kind === "agent" && plan.agent.tools.length > 0) new Scope(plan.agent.tools);
  if (server !== null && plan.kind !== "mcp" && plan.kind !== "exec")
    throw invalid("server applies only to mcp and exec rows.", "Leave it out.");
  checkMachine(row);
  const [problem] = plan.kind === "http" ? checkPlacement(target, input_schema) : [];
  if (problem) throw invalid(problem, "Correct the target, or the x-in keywords of input_schema.");
}

function warningsFor({ block, plan, definition }: Row, draft: Draft): string[] {
  const example = exampleOf(block);
  const warnings = (["WHEN_TO_USE", "ARGS", "EX", "TESTS"] as const)
    .filter((label) => block.labels[label] === undefined)
    .map((label) => `The documentation block has no ${label}.`);
  if (block.labels.EX !== undefined && example?.key !== draft.key) {
    warnings.push(`EX should be one call in tag form: [${draft.key}]…[/${draft.key}].`);
  }
  for (const axis of ["ontology", "provider"] as const) {
    if (draft[axis] === undefined) warnings.push(`No ${axis} was given, so it is "${definition[axis]}".`);
  }
  if (
    plan.kind === "fn" &&
    ["local_exec", "d1_query", "script_run"].includes(plan.name) &&
    slotsOfPlan(plan).length > 0
  ) {
    warnings.push(
      `Arguments reach ${plan.name} as code, unescaped. To pass them as data, use the target exec or script.`,
    );
  }
  if (plan.kind === "http") {
    const { input_schema } = definition;
    const order = input_schema["x-arg-order"];
    const sent = new Set([
      ...slotsOfPlan(plan).map((slot) => "argument" in slot && order[slot.argument]),
      ...placementsOf(input_schema).map(({ argument }) => argument),
    ]);
    for (const name of Object.keys(input_schema.properties).filter((name) => !sent.has(name))) {
      const use = order.includes(name)
        ? `Write $${order.indexOf(name) + 1} in the target or the body`
        : "Give it an x-in";
      warnings.push(`The argument ${name} is never sent. ${use}, or remove it.`);
    }
  }
  if (plan.kind === "agent" && /\$1\b/.test(block.rest))
    warnings.push("$1 is not filled in a prompt: the model gets the arguments as the user's message.");
  return warnings;
}

const invalid = (message: string, fix: string): GrammarError => new GrammarError("invalid_row", message, fix);
