import type { Caller } from "../../kernel/caller.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { TIERS } from "../../kernel/row.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { countBy, namesWithin } from "../../kernel/rows/grammar.js";
import { callableRows, usualRows } from "../../kernel/tools/listing.js";

/** The rows that `tools/list` shows, always in the same order. */
export async function listedRows(
  directory: Directory,
  caller: Caller,
  filter: ListFilter | undefined,
): Promise<Summary[]> {
  const rows = await callableRows(directory, caller);
  const usual = usualRows(directory, rows, caller.kind === "token");
  return filter ? [...new Set([...usual, ...rowsMatching(rows, filter)])] : usual;
}

const AXES = ["tier", "ontology", "provider"] as const;
const CHOICES_CHARS = 400;

/** The further rows that the URL asks to have listed: those with one of the values on every axis given. */
export type ListFilter = [axis: (typeof AXES)[number], values: string[]][];

const badFilter = (message: string, fix: string): GrammarError =>
  new GrammarError("bad_request", message, fix);

/** Undefined when the URL asks for nothing more. `all=1` names no axis, so every row matches it. */
export function parseListFilter(query: URLSearchParams): ListFilter | undefined {
  for (const name of query.keys()) {
    if (name !== "all" && !AXES.some((axis) => axis === name))
      throw badFilter(
        `The MCP address has no filter ${quoted(name)}.`,
        "Use tier, ontology, provider or all=1.",
      );
  }
  const all = query.get("all") ?? "0";
  if (!/^(?:1|true|0|false)$/.test(all))
    throw badFilter(`The filter all cannot be ${quoted(all)}.`, "Write all=1, or leave it out.");
  const filter: ListFilter = AXES.filter((axis) => query.has(axis)).map((axis) => [
    axis,
    query.getAll(axis).flatMap((list) => list.split(",").map((value) => value.trim().toLowerCase())),
  ]);
  const tiers = filter.find(([axis]) => axis === "tier")?.[1];
  const unknown = tiers?.find((value) => !TIERS.some((tier) => tier === value));
  if (unknown !== undefined)
    throw badFilter(`There is no tier ${quoted(unknown)}.`, `Use one of: ${TIERS.join(", ")}.`);
  return filter.length > 0 || all === "1" || all === "true" ? filter : undefined;
}

/** A name that no row has is refused, since a misspelling would otherwise look like a filter that does nothing. */
function rowsMatching(rows: Summary[], filter: ListFilter): Summary[] {
  for (const [axis, values] of filter.filter(([axis]) => axis !== "tier")) {
    const counts = countBy(rows, axis);
    const unknown = values.find((value) => !Object.hasOwn(counts, value));
    if (unknown !== undefined)
      throw badFilter(
        `No row that you may call has the ${axis} ${quoted(unknown)}.`,
        `Correct the MCP address. The choices are: ${namesWithin(counts, CHOICES_CHARS)}.`,
      );
  }
  return rows.filter((row) => filter.every(([axis, values]) => values.includes(row[axis])));
}

/** For each list of names. Claude Code cuts instructions at 2 KB. */
const NAMES_CHARS = 600;

export async function instructionsFor(directory: Directory, caller: Caller): Promise<string> {
  const rows = await callableRows(directory, caller);
  return [
    `This server gives you ${rows.length} tools, called rows, and your tool list may show only a few. ` +
      "Before you decide that something cannot be done, call DIR_SEARCH with a few words about the job. " +
      "Run the row that it finds with DISPATCH_READ if its effect is read, and otherwise with DISPATCH, " +
      "giving its key and its arguments by name. DIR_GET shows a row's whole schema. " +
      "The server adds credentials itself. When a call fails, its fix is your next step.",
    `Providers: ${namesWithin(countBy(rows, "provider"), NAMES_CHARS)}.`,
    `Jobs: ${namesWithin(countBy(rows, "ontology"), NAMES_CHARS)}.`,
  ].join("\n");
}
