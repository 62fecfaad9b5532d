import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { type JsonObject, parseStored } from "../../../kernel/json.js";
import type { Limits } from "../../../kernel/limits.js";
import { ROW_TYPES, TEST_STATES, TIERS } from "../../../kernel/row.js";
import type { Summary } from "../../../kernel/rows/catalog.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { grammarFor, markdownOf } from "../../../kernel/rows/grammar.js";
import type { DirectorySearch } from "../embeddings/directory-search.js";
import { answerWithinBudget, DEFAULT_HITS, type Match, matchOf, mentionsFor } from "../search-answer.js";
import { type BriefView, briefView, type FullView, fullView, needsField } from "../views.js";
import { directoryGet } from "./get.js";

const BRIEF_PAGE = 2000;
const FULL_PAGE = 50;

export const FILTERS = {
  type: z.enum(ROW_TYPES).optional().describe("only this kind of row"),
  ontology: z.string().toLowerCase().optional().describe("only this job"),
  provider: z.string().toLowerCase().optional().describe("only this provider"),
  tier: z.enum(TIERS).optional().describe("only this tier"),
  test_state: z.enum(TEST_STATES).optional().describe("only this test state"),
};

type Filters = Partial<Record<keyof typeof FILTERS, string>>;

function filterBy(filters: Filters): (summary: Summary) => boolean {
  const wanted = Object.entries(filters).filter(([, value]) => value) as [keyof Filters, string][];
  return (summary) => wanted.every(([field, value]) => summary[field] === value);
}

export function directoryReads(directory: Directory, search: DirectorySearch) {
  return [
    /**
     * @reference row DIR_SEARCH
     * `rows` holds the [best matches](formats.md#search-ranking), each with `key`, `what`, `when_to_use`, `args`, `ex`,
     * `effect` and `test_state`, and `needs` if it lacks a secret. `more` names up to four further rows for each of
     * `limit`, and 20 at most, each with only `key` and the start of `what`. Both obey the filters and the caller's
     * scope.
     *
     * The answer keeps to about 1,200 estimated tokens, and 200 more for each row past five. The estimate errs high for
     * real text, but rows of random letters can pass it by a third. To fit, rows are shortened from the last one up.
     * They lose their arguments' descriptions, then `when_to_use`, then `ex`, and then the arguments. The first row
     * keeps its required arguments and example unless those alone are too long. Shortened `args` end with "DIR_GET has
     * more."
     */
    capability({
      key: "DIR_SEARCH",
      what: "Find the rows that do a job, best first, with arguments and an example. `more` names the next best: DIR_GET has their arguments.",
      whenToUse: "you need a capability and do not know its key. Search; never guess a key.",
      args: {
        q: z.string().trim().min(1).max(2000).describe("a few words about the job"),
        limit: z.int().min(1).max(100).default(DEFAULT_HITS).describe("how many rows"),
        ...FILTERS,
      },
      example: "run a sql query",
      tests: ["the matching rows.", "expect type(rows) == 'array'"],
      effect: "read",
      ontology: "directory",
      tier: "core",
      access: "directory_readers",
      routes: ["GET /api/directory/search"],
      async run({ q, limit, ...filters }, { caller }) {
        const matches = filterBy(filters);
        const needs = await directory.needs(caller);
        const found = await search.search(
          q,
          limit + mentionsFor(limit),
          (row) => row.enabled && matches(needs.shown(row)) && caller.sees(row),
        );
        const best: Match[] = [];
        for (const summary of found.slice(0, limit)) {
          const row = await directory.catalog.find(summary.key);
          if (row) best.push(matchOf(needs.shown(summary), row, needsField(summary.key, needs, caller)));
        }
        return answerWithinBudget(best, found.slice(limit), limit);
      },
    }),
    directoryGet(directory),
    capability({
      key: "DIR_LIST",
      what: "List rows by job, provider or tier, a page at a time.",
      whenToUse: "you know the job or provider and want its rows. To find one row, use DIR_SEARCH.",
      args: {
        ...FILTERS,
        brief: z.boolean().default(false).describe("one short line for each row"),
        limit: z
          .int()
          .min(1)
          .optional()
          .describe(`rows on a page, up to ${BRIEF_PAGE} brief or ${FULL_PAGE} full`),
        cursor: z.string().optional().describe("the next of the previous page"),
        with_output: z.boolean().default(false).describe("add output_schema to the full rows that have one"),
      },
      example: "|||core||true",
      tests: ["a page of rows.", "expect type(rows) == 'array'"],
      effect: "read",
      ontology: "directory",
      access: "directory_readers",
      routes: ["GET /api/directory"],
      async run({ brief, limit = BRIEF_PAGE, cursor = "", with_output, ...filters }, context) {
        const { caller } = context;
        const needs = await directory.needs(caller);
        const matching = (await directory.visibleTo(caller))
          .map((row) => needs.shown(row))
          .filter(filterBy(filters));
        const remaining = matching.filter(({ key }) => key > cursor);
        const page = remaining.slice(0, Math.min(limit, brief ? BRIEF_PAGE : FULL_PAGE));
        const rows: (BriefView | (FullView & { output_schema?: JsonObject }))[] = brief
          ? page.map((row) => ({ ...briefView(row), ...needsField(row.key, needs, caller) }))
          : (await directory.records(page.map(({ key }) => key))).map((record) => ({
              ...fullView(record, needs, context),
              ...(with_output &&
                record.output_schema && { output_schema: parseStored<JsonObject>(record.output_schema) }),
            }));
        return {
          total: matching.length,
          rows,
          next: page.length < remaining.length ? (page.at(-1)?.key ?? null) : null,
        };
      },
    }),
  ];
}

export function grammarCapability(directory: Directory, limits: Limits) {
  return capability({
    key: "GRAMMAR",
    what: "Explain how to find and call rows, with live counts and the server's limits.",
    whenToUse: "you are new to this server, or want a system prompt for it.",
    args: { format: z.enum(["json", "markdown"]).default("json").describe("markdown gives a system prompt") },
    example: "markdown",
    tests: ["the six shapes.", 'expect contains "compare-and-swap"'],
    effect: "read",
    ontology: "directory",
    access: "directory_readers",
    routes: ["GET /api/grammar"],
    async run({ format }, { caller }) {
      const grammar = await grammarFor(directory, caller, limits);
      return format === "markdown" ? markdownOf(grammar) : grammar;
    },
  });
}
