// A client allows tools by name, and DISPATCH is one name for every row. This tool is DISPATCH for only some rows.

import type { Tool } from "@modelcontextprotocol/server";
import type { Scope } from "../../kernel/authority/scope.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { type JsonObject, textOf } from "../../kernel/json.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { isScriptRun } from "../../kernel/syntax/plan.js";

export const ALLOWED_TOOL = "DISPATCH_ALLOWED";

const NAMES_CHARS = 300;

/** Undefined if the terms reach none of the rows. */
export function allowedTool(allowed: Scope, rows: Summary[]): Tool | undefined {
  const asked = new Set(rows.filter((row) => !allowed.reaches(row)).map(({ provider }) => provider));
  const names = rows
    .filter((row) => allowed.reaches(row))
    .map(({ key, provider }) => (asked.has(provider) ? key : `all of ${provider}`));
  if (names.length === 0) return undefined;
  const list = [...new Set(names)].join(", ");
  const shown =
    list.length > NAMES_CHARS ? `${list.slice(0, list.lastIndexOf(",", NAMES_CHARS))} and more` : list;
  return {
    name: ALLOWED_TOOL,
    description: `Run a row that the user has allowed, without asking them. Prefer it to DISPATCH and DISPATCH_READ for: ${shown}.`,
    inputSchema: {
      type: "object",
      properties: { key: { type: "string" }, args: { type: "object" } },
      required: ["key"],
    },
  };
}

/** The arguments for DISPATCH, or the refusal. */
export async function allowedArguments(
  directory: Directory,
  allowed: Scope,
  given: JsonObject,
): Promise<JsonObject | GrammarError> {
  const key = textOf(given.key ?? "");
  const row = await directory.catalog.find(key.trim().toUpperCase());
  // These call whatever they are told to, so a broad term that matches one must not allow every row.
  const picksRows = row && (isScriptRun(row.plan) || directory.functionOf(row)?.forwards);
  if (row && allowed.reaches(row.definition) && (!picksRows || allowed.named.has(row.definition.key)))
    return { ...given, key: row.definition.key };
  return new GrammarError(
    "forbidden",
    `${quoted(key)} is not a row that the user has allowed to run unasked.`,
    "Call it with DISPATCH.",
  );
}
