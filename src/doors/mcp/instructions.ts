import type { Caller } from "../../kernel/caller.js";
import { stringsOf } from "../../kernel/json.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import { countBy, namesWithin } from "../../kernel/rows/grammar.js";
import { callableRows } from "../../kernel/tools/listing.js";
import type { McpDoorParts } from "./door.js";
import { listsOnlyItsTools } from "./listing.js";

/** For each list of names. Claude Code cuts instructions at 2 KB. */
const NAMES_CHARS = 500;
/** Servers' instructions past this are only named. */
const RELAYED_CHARS = 16_000;

const SCRIPTS =
  "To page, join or filter, find each row with limit 2, get their types with DIR_GET {key: 'A,B', as: 'typescript'}, and write one script for SCRIPT_RUN. If it only reads, DISPATCH_READ runs it too. ";

/** How to use this server, and then the instructions of each upstream server that the caller reaches. */
export async function instructionsFor(parts: McpDoorParts, caller: Caller): Promise<string | undefined> {
  const rows = await callableRows(parts.directory, caller);
  const offering = rows.filter((row) => row.offer === "instructions" && caller.mayCallUnasked(row));
  const sections = (await listsOnlyItsTools(parts, caller)) ? [] : [ownInstructions(rows, offering)];
  let room = RELAYED_CHARS;
  for (const { key, provider } of offering) {
    const row = await parts.directory.catalog.find(key);
    const [text = ""] = stringsOf(row?.definition.input_schema.description);
    const fits = text.length <= room;
    if (fits) room -= text.length;
    sections.push(`From the server ${provider}:\n${fits ? text : `Its instructions are in the row ${key}.`}`);
  }
  return sections.join("\n\n") || undefined;
}

function ownInstructions(rows: Summary[], offering: Summary[]): string {
  const [first] = offering;
  return [
    `This server gives you ${rows.length} tools, called rows, and your tool list may show only a few. ` +
      "Before you decide that something cannot be done, call DIR_SEARCH with a few words about the job. " +
      "Run the row that it finds with DISPATCH_READ if its effect is read, and otherwise with DISPATCH, " +
      "giving its key and its arguments by name. DIR_GET shows a row's whole schema. " +
      (rows.some(({ key, provider }) => key === "SCRIPT_RUN" && provider === "grammar") ? SCRIPTS : "") +
      "The server adds credentials itself. When a call fails, its fix is your next step.",
    ...(first
      ? [`Servers' own instructions follow. If they are cut short, read rows such as ${first.key}.`]
      : []),
    `Providers: ${namesWithin(countBy(rows, "provider"), NAMES_CHARS)}.`,
    `Jobs: ${namesWithin(countBy(rows, "ontology"), NAMES_CHARS)}.`,
  ].join("\n");
}
