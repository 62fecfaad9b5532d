import { canonicalJson, hashJson } from "../../../kernel/hash.js";
import type { JsonObject } from "../../../kernel/json.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import type { Noted } from "../../../kernel/rows/import.js";
import { digestOf, distinctKeys, prefixOf } from "../keys.js";
import { wordsOf } from "../text.js";
import type { Entry, Tool, Upstream } from "./upstream.js";

/** What a tool was and what it became. */
export type Difference = {
  key: string;
  tool: string;
  change: "added" | "changed" | "removed";
  before: Tool | null;
  after: Tool | null;
};

export const isSame = (first: Tool | null, second: Tool | null): boolean =>
  canonicalJson(first) === canonicalJson(second);

/** The tool as its upstream last listed it. */
export const latestOf = ({ tool, held }: Entry): Tool | null => (held === undefined ? tool : held);

export function differenceOf({ key, name }: Entry, before: Tool | null, after: Tool | null): Difference {
  return { key, tool: name, change: !before ? "added" : after ? "changed" : "removed", before, after };
}

/** What waits for approval, and the hash that approves exactly that. */
export type Held = { held: Difference[]; held_hash: string | null };

export function heldIn({ entries }: Upstream): Held {
  const held = entries.flatMap((entry) =>
    entry.held === undefined ? [] : differenceOf(entry, entry.tool, entry.held),
  );
  return { held, held_hash: held.length > 0 ? hashJson(held).slice(0, 32) : null };
}

/** The listed tools that are wanted, by name, each with only the fields that tell a model what it does. */
export function wantedTools(
  { include_tools, exclude_tools }: Upstream,
  listed: JsonObject[],
): { tools: Map<string, Tool>; skipped: Noted[] } {
  const tools = new Map<string, Tool>();
  const skipped: Noted[] = [];
  for (const [index, listing] of listed.entries()) {
    const { name, title, description, inputSchema, outputSchema, annotations } = listing;
    if (typeof name !== "string" || name === "")
      skipped.push({ key: `tool ${index + 1}`, reason: "It has no name." });
    else if (tools.has(name)) skipped.push({ key: name, reason: "It is listed twice. The first was taken." });
    else if ((include_tools?.includes(name) ?? true) && !exclude_tools?.includes(name))
      tools.set(name, { name, title, description, inputSchema, outputSchema, annotations });
  }
  for (const name of include_tools ?? []) {
    if (!listed.some((tool) => tool.name === name))
      skipped.push({ key: name, reason: "The server lists no such tool." });
  }
  return { tools, skipped };
}

/** The upstream's entries, and an empty one for each new tool. A tool keeps its key for as long as it has a row. */
export async function entriesFor(
  directory: Directory,
  upstream: Upstream,
  names: string[],
): Promise<Entry[]> {
  const { name: provider } = upstream;
  const rows = new Map((await directory.catalog.all()).map((row) => [row.key, row]));
  const entries = upstream.entries.filter((entry) => entry.tool || entry.held || rows.has(entry.key));
  const [known, given] = [new Set(entries.map(({ name }) => name)), new Set(entries.map(({ key }) => key))];
  const isAnothers = (key: string): boolean =>
    rows.has(key) && (rows.get(key)?.provider !== provider || rows.get(key)?.type !== "mcp");
  const keys = distinctKeys(
    prefixOf(provider) || `MCP_${digestOf(provider)}`,
    names.filter((name) => !known.has(name)),
    {
      wordsOf: (name) => (wordsOf(name).length > 0 ? wordsOf(name) : ["tool", digestOf(name)]),
      identityOf: (name) => `${provider} ${name}`,
      isTaken: (key) => given.has(key) || isAnothers(key),
    },
  );
  return [...entries, ...[...keys].map(([name, key]) => ({ name, key, tool: null }))];
}
