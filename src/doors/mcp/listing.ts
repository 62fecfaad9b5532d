import type { Tool } from "@modelcontextprotocol/server";
import { Scope } from "../../kernel/authority/scope.js";
import type { Caller } from "../../kernel/caller.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { stringifyJson } from "../../kernel/json.js";
import { TIERS } from "../../kernel/row.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import { countBy, namesWithin } from "../../kernel/rows/grammar.js";
import {
  briefToolsOf,
  callableRows,
  FIXED_TOOLS,
  grantedRows,
  MAX_TOOLS,
  READ_ON,
  toolsOf,
  usualRows,
  withKeys,
} from "../../kernel/tools/listing.js";
import { allowedTool } from "./allowed.js";
import type { McpDoorParts } from "./door.js";

/** So few rows are listed themselves, in place of the tools that search for them. */
const HANDFUL = 5;
/** A held call sends the model here. */
const WAIT = "RECEIPT_WAIT";

/** What `tools/list` shows, always in the same order. */
export async function listedTools(
  parts: McpDoorParts,
  caller: Caller,
  filter: ListFilter | undefined,
): Promise<Tool[]> {
  const { directory } = parts;
  const rows = await callableRows(directory, caller);
  const { brief, full, isPlain } = await usualList(parts, caller, rows);
  const more = new Set([...full, ...(filter ? rowsMatching(rows, filter) : [])]);
  for (const row of brief) more.delete(row);
  const unasked = filter?.allowed && !isPlain ? allowedTool(filter.allowed, rows) : undefined;
  return [
    ...(await briefToolsOf(directory, brief)),
    ...(unasked ? [unasked] : []),
    ...(await toolsOf(directory, [...more])),
  ];
}

/** Whether the caller is shown its upstream servers' tools as they were, and none with which to search or read on. */
export async function listsOnlyItsTools(parts: McpDoorParts, caller: Caller): Promise<boolean> {
  return (await usualList(parts, caller, await callableRows(parts.directory, caller))).isPlain === true;
}

/** A token's list is no larger than the lists of the servers that it stands for, and stays small however many those are. */
async function usualList(
  { directory, resourceKinds }: McpDoorParts,
  caller: Caller,
  rows: Summary[],
): Promise<{ brief: Summary[]; full: Summary[]; isPlain?: boolean }> {
  // A lease's instructions name the rows that it is to call.
  if (caller.kind !== "token" || caller.task)
    return { brief: [], full: usualRows(directory, rows, caller.kind === "token") };
  const granted = grantedRows(directory, rows);
  const waiting = withKeys(granted.some((row) => !caller.mayCallUnasked(row)) ? [WAIT] : [], rows);
  const fixed = [...withKeys([...FIXED_TOOLS, READ_ON], rows), ...waiting];
  const asResources = resourceKinds.flatMap(({ listedBy, readBy }) => [listedBy, readBy]);
  const tools = granted.filter(({ key, offer }) => !offer && !asResources.includes(key));
  const isRelayed = ({ type }: Summary): boolean => type === "mcp";
  if (granted.some(isRelayed) && tools.every(isRelayed) && tools.length <= MAX_TOOLS) {
    const sizeOf = async (listed: Summary[]): Promise<number> =>
      stringifyJson(await briefToolsOf(directory, listed)).length;
    const plain = [...tools, ...waiting];
    if (tools.length <= HANDFUL || (await sizeOf(plain)) <= (await sizeOf(fixed)))
      return { brief: plain, full: [], isPlain: true };
  }
  // The owner made these `core` in order to have them listed.
  const chosen = tools.filter(({ tier, provider }) => tier === "core" && provider !== "grammar");
  const few = granted.filter(({ offer }) => !offer);
  return { brief: fixed, full: few.length <= HANDFUL ? few : chosen.slice(0, MAX_TOOLS - fixed.length) };
}

const AXES = ["tier", "ontology", "provider"] as const;
const CHOICES_CHARS = 400;

/** The further rows that the URL asks to have listed: those with these keys, and those with a value on every axis given. */
export type ListFilter = { keys: string[]; axes?: Axes; allowed?: Scope };

type Axes = [axis: (typeof AXES)[number], values: string[]][];

const badFilter = (message: string, fix: string): GrammarError =>
  new GrammarError("bad_request", message, fix);

/** `all=1` names no axis, so every row matches it. */
export function parseListFilter(query: URLSearchParams): ListFilter {
  for (const name of query.keys()) {
    if (!["all", "row", "allowed"].includes(name) && !AXES.some((axis) => axis === name))
      throw badFilter(
        `The MCP address has no filter ${quoted(name)}.`,
        "Use tier, ontology, provider, row, allowed or all=1.",
      );
  }
  const all = query.get("all") ?? "0";
  if (!/^(?:1|true|0|false)$/.test(all))
    throw badFilter(`The filter all cannot be ${quoted(all)}.`, "Write all=1, or leave it out.");
  const valuesOf = (name: string): string[] =>
    query.getAll(name).flatMap((list) => list.split(",").map((value) => value.trim().toLowerCase()));
  const filter: Axes = AXES.filter((axis) => query.has(axis)).map((axis) => [axis, valuesOf(axis)]);
  const tiers = filter.find(([axis]) => axis === "tier")?.[1];
  const unknown = tiers?.find((value) => !TIERS.some((tier) => tier === value));
  if (unknown !== undefined)
    throw badFilter(`There is no tier ${quoted(unknown)}.`, `Use one of: ${TIERS.join(", ")}.`);
  return {
    keys: valuesOf("row").map((key) => key.toUpperCase()),
    allowed: query.has("allowed") ? new Scope(query.getAll("allowed").join(" ")) : undefined,
    axes: filter.length > 0 || all === "1" || all === "true" ? filter : undefined,
  };
}

/** A name that no row has is refused, since a misspelling would otherwise look like a filter that does nothing. */
function rowsMatching(rows: Summary[], { keys, axes: filter }: ListFilter): Summary[] {
  // A server may drop a tool at any time, and that must not take the whole list with it.
  const named = withKeys(keys, rows);
  if (!filter) return named;
  for (const [axis, values] of filter.filter(([axis]) => axis !== "tier")) {
    const counts = countBy(rows, axis);
    const unknown = values.find((value) => !Object.hasOwn(counts, value));
    if (unknown !== undefined)
      throw badFilter(
        `No row that you may call has the ${axis} ${quoted(unknown)}.`,
        `Correct the MCP address. The choices are: ${namesWithin(counts, CHOICES_CHARS)}.`,
      );
  }
  return [...named, ...rows.filter((row) => filter.every(([axis, values]) => values.includes(row[axis])))];
}
