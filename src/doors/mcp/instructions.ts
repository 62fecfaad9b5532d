import type { Caller } from "../../kernel/caller.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { countBy, namesWithin } from "../../kernel/rows/grammar.js";
import { callableRows } from "../../kernel/tools/usual.js";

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
