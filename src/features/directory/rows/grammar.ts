import { z } from "zod";
import type { Caller } from "../../../kernel/caller.js";
import { type Capability, capability } from "../../../kernel/capability.js";
import type { Limits } from "../../../kernel/limits.js";
import type { Summary } from "../../../kernel/rows/catalog.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { SHAPES, TRAPS } from "../../../kernel/rows/grammar-text.js";

/** Keeps the prompt the same size however many providers and jobs there are. */
const NAMES_CHARS = 300;

export type Grammar = {
  shapes: typeof SHAPES;
  traps: string[];
  counts: Record<"total" | Summary["tier"], number>;
  ontologies: Record<string, number>;
  providers: Record<string, number>;
  test_states: Record<Summary["test_state"], number>;
  enabled: number;
  /** Rows whose block has both WHAT and WHEN_TO_USE. */
  documented: number;
  limits: Limits;
};

/** How many rows have each value of an axis, most common first. */
export function countBy(
  rows: Summary[],
  axis: "ontology" | "provider" | "tier" | "test_state",
): Record<string, number> {
  const counts = new Map<string, number>();
  for (const row of rows) counts.set(row[axis], (counts.get(row[axis]) ?? 0) + 1);
  return Object.fromEntries([...counts].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1)));
}

/** The most common names that fit in `room` characters, and how many more there are. */
export function namesWithin(counts: Record<string, number>, room: number): string {
  const names = Object.keys(counts);
  let used = 0;
  const shown = names.filter((name) => {
    used += name.length + 2;
    return used <= room;
  });
  return shown.join(", ") + (shown.length < names.length ? ` and ${names.length - shown.length} more` : "");
}

export async function grammarFor(directory: Directory, caller: Caller, limits: Limits): Promise<Grammar> {
  const needs = await directory.needs(caller);
  const rows = (await directory.visibleTo(caller)).map((row) => needs.shown(row));
  return {
    shapes: SHAPES,
    traps: TRAPS,
    counts: { total: rows.length, core: 0, standard: 0, deep: 0, ...countBy(rows, "tier") },
    ontologies: countBy(rows, "ontology"),
    providers: countBy(rows, "provider"),
    test_states: { green: 0, red: 0, untested: 0, ...countBy(rows, "test_state") },
    enabled: rows.filter(({ enabled }) => enabled).length,
    documented: rows.filter(({ what, whenToUse }) => what && whenToUse).length,
    limits,
  };
}

export function markdownOf({ shapes, traps, counts, ontologies, providers }: Grammar): string {
  return [
    "# The build grammar",
    `You can call ${counts.total} rows: ${counts.core} core, ${counts.standard} standard and ${counts.deep} deep.`,
    `Providers: ${namesWithin(providers, NAMES_CHARS)}.\nJobs: ${namesWithin(ontologies, NAMES_CHARS)}.`,
    ...shapes.map(({ name, rule, example }, index) => `## ${index + 1}. ${name}\n${rule}\n${example}`),
    `## Traps\n${traps.map((trap) => `- ${trap}`).join("\n")}\n`,
  ].join("\n\n");
}

export function grammarCapability(directory: Directory, limits: Limits): Capability {
  return capability({
    key: "GRAMMAR",
    what: "Explain how to find and call rows, with live counts and the server's limits.",
    whenToUse: "you are new to this server, or want a system prompt for it.",
    args: { format: z.enum(["json", "markdown"]).default("json").describe("markdown gives a system prompt") },
    example: "markdown",
    tests: ["the six shapes.", 'expect contains "compare-and-swap"'],
    effect: "read",
    ontology: "directory",
    openTo: "directory_readers",
    routes: ["GET /api/grammar"],
    async run({ format }, { caller }) {
      const grammar = await grammarFor(directory, caller, limits);
      return format === "markdown" ? markdownOf(grammar) : grammar;
    },
  });
}
