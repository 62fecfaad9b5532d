import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { EFFECTS } from "../../../kernel/row.js";
import type { Summary } from "../../../kernel/rows/catalog.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { foldCase } from "../../../util/fold-case.js";
import type { DirectorySearch } from "../embeddings/directory-search.js";
import { briefView, needsField } from "../views.js";
import { FILTERS } from "./reads.js";

const FACETS = ["provider", "ontology", "tier", "test_state", "effect", "type", "enabled"] as const;
const MOST_VALUES = 100;

export type Facet = (typeof FACETS)[number];
export type FacetCount = { value: string | boolean; count: number };
type Chosen = Partial<Record<Facet, string | boolean>>;

type Facets = Record<Facet, FacetCount[]>;

export function directoryBrowse(directory: Directory, search: DirectorySearch) {
  /**
   * @reference row DIR_BROWSE
   * Rows that hold every word of `q` come before other search results. `facets` gives each filter's 100 commonest
   * values as `{value, count}`, under `q` and the other filters, among the rows that the caller sees.
   */
  return capability({
    key: "DIR_BROWSE",
    what: "Show a page of rows, disabled ones too, with counts for each provider, job, tier and other facet.",
    whenToUse: "you want to survey the directory or narrow it step by step. To find one row, use DIR_SEARCH.",
    args: {
      q: z.string().trim().max(2000).optional().describe("words, or parts of words"),
      ...FILTERS,
      effect: z.enum(EFFECTS).optional().describe("only this effect"),
      enabled: z.boolean().optional().describe("only enabled rows, or only disabled ones"),
      limit: z.int().min(1).max(200).default(50).describe("rows on a page"),
      cursor: z.int().min(0).default(0).describe("the next of the previous page"),
    },
    example: "sql",
    tests: ["a page of rows, and the facets.", "expect type(facets.tier) == 'array'"],
    effect: "read",
    ontology: "directory",
    tier: "deep",
    routes: ["GET /api/directory/-/browse"],
    async run({ q, limit, cursor, ...chosen }, { caller }) {
      const needs = await directory.needs(caller);
      let candidates = await directory.visibleTo(caller);
      if (q) {
        const filters = activeIn(chosen);
        const rank = (accept: (row: Summary) => boolean) =>
          search.search(q, Number.POSITIVE_INFINITY, (row) => caller.sees(row) && accept(needs.shown(row)));
        const all = await rank(() => true);
        // Filters set the order, as in DIR_SEARCH. They add no row, or a facet would give more than its count.
        const found = new Set(all.map(({ key }) => key));
        const within =
          filters.length > 0
            ? await rank((row) => filters.every((facet) => row[facet] === chosen[facet]))
            : [];
        candidates = withPartialMatches(
          [...within.filter(({ key }) => found.has(key)), ...all],
          candidates,
          q,
        );
      }
      const { matching, facets } = applyFacets(
        candidates.map((row) => needs.shown(row)),
        chosen,
      );
      const end = cursor + limit;
      return {
        total: matching.length,
        rows: matching.slice(cursor, end).map((row) => ({
          ...briefView(row),
          ...needsField(row.key, needs, caller),
          effect: row.effect,
          enabled: row.enabled,
          hash: row.hash,
        })),
        next: end < matching.length ? end : null,
        facets,
      };
    },
  });
}

/** The index knows whole words, and someone who is still typing has only part of one: then the rows that hold it lead. */
function withPartialMatches(ranked: Summary[], visible: Summary[], query: string): Summary[] {
  const words = [...new Set(foldCase(query).split(/\s+/))];
  const holdsAll = (text: string | string[]): boolean => words.every((word) => text.includes(word));
  const textOf = ({ key, what, provider, ontology }: Summary): string =>
    foldCase(`${key} ${what} ${provider} ${ontology}`);
  const literal = visible.filter((row) => holdsAll(textOf(row)));
  const isTyped = literal.some((row) => holdsAll(textOf(row).split(/[^\p{L}\p{N}]+/u)));
  const keys = new Set(literal.map(({ key }) => key));
  const inOrder = isTyped
    ? [...ranked, ...literal]
    : [...ranked.filter(({ key }) => keys.has(key)), ...literal, ...ranked];
  return [...new Map(inOrder.map((row) => [row.key, row])).values()];
}

const activeIn = (chosen: Chosen): Facet[] =>
  FACETS.filter((facet) => chosen[facet] !== undefined && chosen[facet] !== "");

/** A row that misses one filter still counts for that facet, which shows what changing that filter would give. */
function applyFacets(rows: Summary[], chosen: Chosen): { matching: Summary[]; facets: Facets } {
  const active = activeIn(chosen);
  const counts = FACETS.map((facet) => ({ facet, byValue: new Map<string | boolean, number>() }));
  const matching: Summary[] = [];
  for (const row of rows) {
    const [missed, alsoMissed] = active.filter((facet) => row[facet] !== chosen[facet]);
    if (alsoMissed) continue;
    if (!missed) matching.push(row);
    for (const { facet, byValue } of counts)
      if (!missed || missed === facet) byValue.set(row[facet], (byValue.get(row[facet]) ?? 0) + 1);
  }
  const facets = counts.map(({ facet, byValue }) => [facet, commonest(byValue)]);
  return { matching, facets: Object.fromEntries(facets) };
}

const commonest = (byValue: Map<string | boolean, number>): FacetCount[] =>
  [...byValue]
    .map(([value, count]) => ({ value, count }))
    .sort((first, second) => second.count - first.count || (first.value < second.value ? -1 : 1))
    .slice(0, MOST_VALUES);
