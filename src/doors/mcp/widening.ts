import { GrammarError, quoted } from "../../kernel/errors.js";
import { TIERS } from "../../kernel/row.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import { countBy, namesWithin } from "../../kernel/rows/grammar.js";

const AXES = ["tier", "ontology", "provider"] as const;
const NAMES_CHARS = 400;

/** The further rows that the URL asks to have listed: those with one of the values on every axis given. */
export type Widening = [axis: (typeof AXES)[number], values: string[]][];

const badFilter = (message: string, fix: string): GrammarError =>
  new GrammarError("bad_request", message, fix);

/** Undefined when the URL asks for nothing more. `all=1` names no axis, so every row matches it. */
export function parseWidening(query: URLSearchParams): Widening | undefined {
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
  const widening: Widening = AXES.filter((axis) => query.has(axis)).map((axis) => [
    axis,
    query.getAll(axis).flatMap((list) => list.split(",").map((value) => value.trim().toLowerCase())),
  ]);
  const tiers = widening.find(([axis]) => axis === "tier")?.[1];
  const unknown = tiers?.find((value) => !TIERS.some((tier) => tier === value));
  if (unknown !== undefined)
    throw badFilter(`There is no tier ${quoted(unknown)}.`, `Use one of: ${TIERS.join(", ")}.`);
  return widening.length > 0 || all === "1" || all === "true" ? widening : undefined;
}

/** A name that no row has is refused, since a misspelling would otherwise look like a filter that does nothing. */
export function rowsMatching(rows: Summary[], widening: Widening): Summary[] {
  for (const [axis, values] of widening.filter(([axis]) => axis !== "tier")) {
    const counts = countBy(rows, axis);
    const unknown = values.find((value) => !Object.hasOwn(counts, value));
    if (unknown !== undefined)
      throw badFilter(
        `No row that you may call has the ${axis} ${quoted(unknown)}.`,
        `Correct the MCP address. The choices are: ${namesWithin(counts, NAMES_CHARS)}.`,
      );
  }
  return rows.filter((row) => widening.every(([axis, values]) => values.includes(row[axis])));
}
