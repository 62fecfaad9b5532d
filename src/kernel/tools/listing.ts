import type { Tool, ToolAnnotations } from "@modelcontextprotocol/server";
import type { Caller } from "../caller.js";
import { comesWithEveryToken } from "../capability.js";
import type { Effect, InputSchema, RowDefinition } from "../row.js";
import type { Summary } from "../rows/catalog.js";
import type { Directory } from "../rows/directory.js";
import { definitionOf } from "../rows/row.js";
import { parseDocBlock } from "../syntax/doc-block.js";
import { publishSchema } from "./schema.js";

const MAX_TOOLS = 40;
/** With these a model reaches every other row. */
const FIXED_TOOLS = ["DIR_SEARCH", "DIR_GET", "DISPATCH", "DISPATCH_READ"];
/** A result that is cut short sends the model here, so other rows never crowd it out. */
const READ_ON = "RECEIPT_READ";

export async function callableRows(directory: Directory, caller: Caller): Promise<Summary[]> {
  return (await directory.visibleTo(caller)).filter((row) => row.enabled && caller.mayCall(row));
}

/** The few callable rows that a model is shown as tools. A caller with a narrow scope is shown every row in it. */
export function usualRows(directory: Directory, rows: Summary[], isScoped: boolean): Summary[] {
  const named = (keys: string[], among: Summary[]): Summary[] =>
    keys.flatMap((key) => among.find((row) => row.key === key) ?? []);
  const core = rows.filter(({ tier }) => tier === "core");
  // Rows that come with every token say nothing about how narrow this one is.
  const granted = rows.filter(({ key }) => !comesWithEveryToken(directory.functions.get(key.toLowerCase())));
  return isScoped && granted.length <= MAX_TOOLS
    ? [...named([...FIXED_TOOLS, READ_ON], rows), ...granted]
    : [...new Set([...named(FIXED_TOOLS, rows), ...named([READ_ON], core), ...core])].slice(0, MAX_TOOLS);
}

const ROWS_PER_READ = 200;

const ANNOTATIONS: Record<Effect, ToolAnnotations> = {
  read: { readOnlyHint: true, destructiveHint: false },
  write: { readOnlyHint: false, destructiveHint: false },
  destructive: { readOnlyHint: false, destructiveHint: true },
};

/** The catalog replaces a row's summary when the row changes, and its tool goes with it. */
const published = new WeakMap<Summary, Tool>();

export async function toolsOf(directory: Directory, rows: Summary[]): Promise<Tool[]> {
  const missing = rows.filter((row) => !published.has(row));
  for (let start = 0; start < missing.length; start += ROWS_PER_READ) {
    const byKey = new Map(missing.slice(start, start + ROWS_PER_READ).map((row) => [row.key, row]));
    for (const record of await directory.records([...byKey.keys()]))
      published.set(byKey.get(record.key) as Summary, toolOf(definitionOf(record)));
  }
  return rows.flatMap((row) => published.get(row) ?? []);
}

/** There is no output schema: upstreams break their own, and a client then throws the result away. */
function toolOf({ key, type, content, effect, input_schema }: RowDefinition): Tool {
  const isWrapper = key === "DISPATCH" || key === "DISPATCH_READ";
  return {
    name: key,
    description: parseDocBlock(content).text,
    inputSchema: publishSchema(
      isWrapper ? withArgsByName(input_schema) : input_schema,
    ) as Tool["inputSchema"],
    // A model chooses what an agent calls, so nobody can promise that it only adds.
    annotations: ANNOTATIONS[type === "agent" && effect === "write" ? "destructive" : effect],
  };
}

/** The wrappers also take a list or text, but a model does best when it is shown one way. */
function withArgsByName(schema: InputSchema): InputSchema {
  const { properties } = schema;
  return { ...schema, properties: { ...properties, args: { ...properties.args, type: "object" } } };
}
