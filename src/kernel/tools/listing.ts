import type { Tool, ToolAnnotations } from "@modelcontextprotocol/server";
import type { Caller } from "../caller.js";
import { comesWithEveryToken } from "../capability.js";
import { stringsOf } from "../json.js";
import type { Effect, InputSchema, RowDefinition } from "../row.js";
import type { Summary } from "../rows/catalog.js";
import type { Directory } from "../rows/directory.js";
import { definitionOf } from "../rows/row.js";
import { oneLine, parseDocBlock } from "../syntax/doc-block.js";
import { ASKS_USER } from "../syntax/mcp-offers.js";
import { publishSchema } from "./schema.js";

export const MAX_TOOLS = 40;
/** With these a model reaches every other row. */
export const FIXED_TOOLS = ["DIR_SEARCH", "DIR_GET", "DISPATCH", "DISPATCH_READ", "SCRIPT_RUN"];
/** A result that is cut short sends the model here, so other rows never crowd it out. */
export const READ_ON = "RECEIPT_READ";

export async function callableRows(directory: Directory, caller: Caller): Promise<Summary[]> {
  return (await directory.visibleTo(caller)).filter((row) => row.enabled && caller.mayCall(row));
}

export const withKeys = (keys: string[], among: Summary[]): Summary[] =>
  keys.flatMap((key) => among.find((row) => row.key === key) ?? []);

/** Rows that come with every token say nothing about how narrow one is. */
export const grantedRows = (directory: Directory, rows: Summary[]): Summary[] =>
  rows.filter(({ key }) => !comesWithEveryToken(directory.functions.get(key.toLowerCase())));

/** The few callable rows that a model is shown as tools. A caller with a narrow scope is shown every row in it. */
export function usualRows(directory: Directory, rows: Summary[], isScoped: boolean): Summary[] {
  const core = rows.filter(({ tier }) => tier === "core");
  const granted = grantedRows(directory, rows);
  return isScoped && granted.length <= MAX_TOOLS
    ? [...withKeys([...FIXED_TOOLS, READ_ON], rows), ...granted]
    : [...new Set([...withKeys(FIXED_TOOLS, rows), ...withKeys([READ_ON], core), ...core])].slice(
        0,
        MAX_TOOLS,
      );
}

const ROWS_PER_READ = 200;

const ANNOTATIONS: Record<Effect, ToolAnnotations> = {
  read: { readOnlyHint: true, destructiveHint: false },
  write: { readOnlyHint: false, destructiveHint: false },
  destructive: { readOnlyHint: false, destructiveHint: true },
};

function publisher(publish: (row: RowDefinition) => Tool) {
  // The catalog replaces a row's summary when the row changes, and its tool goes with it.
  const published = new WeakMap<Summary, Tool>();
  return async (directory: Directory, rows: Summary[]): Promise<Tool[]> => {
    const missing = rows.filter((row) => !published.has(row));
    for (let start = 0; start < missing.length; start += ROWS_PER_READ) {
      const byKey = new Map(missing.slice(start, start + ROWS_PER_READ).map((row) => [row.key, row]));
      for (const record of await directory.records([...byKey.keys()]))
        published.set(byKey.get(record.key) as Summary, publish(definitionOf(record)));
    }
    return rows.flatMap((row) => published.get(row) ?? []);
  };
}

export const toolsOf = publisher(toolOf);
export const briefToolsOf = publisher(briefToolOf);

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
    ...(input_schema["x-asks-user"] === true && { _meta: { [ASKS_USER]: true } }),
  };
}

/** With the upstream's own description, or else only what the row is for, and without the hints that are the default. */
function briefToolOf(row: RowDefinition): Tool {
  const { annotations: _, ...tool } = toolOf(row);
  const { description: __, ...inputSchema } = tool.inputSchema;
  const { WHAT, WHEN_TO_USE } = parseDocBlock(row.content).labels;
  const [given] = stringsOf(row.input_schema.description);
  const own = row.type === "mcp" ? oneLine(WHAT) : `${oneLine(WHAT)} Use when ${oneLine(WHEN_TO_USE)}`;
  const annotations = { read: { readOnlyHint: true }, write: { destructiveHint: false } };
  return {
    ...tool,
    description: given ?? own,
    inputSchema,
    ...(row.effect !== "destructive" && { annotations: annotations[row.effect] }),
  };
}

/** The wrappers also take a list or text, but a model does best when it is shown one way. */
function withArgsByName(schema: InputSchema): InputSchema {
  const { properties } = schema;
  return { ...schema, properties: { ...properties, args: { ...properties.args, type: "object" } } };
}
