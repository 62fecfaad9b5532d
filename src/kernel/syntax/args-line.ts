import { GrammarError, quoted } from "../errors.js";
import { type Json, type JsonObject, textOf, tryParseJson } from "../json.js";
import type { InputSchema } from "../row.js";
import { oneLine } from "./doc-block.js";

const TYPE_BY_WORD = new Map(
  Object.entries({
    string: "string",
    text: "string",
    integer: "integer",
    int: "integer",
    number: "number",
    boolean: "boolean",
    bool: "boolean",
    array: "array",
    list: "array",
    object: "object",
    json: "any",
  }),
);

/** `$2 =` anywhere, or a bare `$2` where an entry can start. */
const ENTRY_START = /\$(\d{1,3})\s?[=:]|(?<=^|\n|[.,;|] )\$(\d{1,3})(?=[\s,]|$)/g;
/** A name, perhaps its notes in brackets, then the end or a dash or colon before the description. */
const NAMED_ENTRY =
  /^([A-Za-z_][\w-]{0,63}) ?(?:\(([^()]*)\))?(?:[.,;|]?$|(?: ?[—–:]| -{1,2}|[,.](?= )) ?(.*)$)/s;

const DEFAULT_NOTE = /^defaults?(?: to | is |: ?| ?= ?| )(.+)$/is;

/** The schema that an ARGS label describes, such as `$1 = owner - the account. $2 = limit (integer, default 30)`. */
export function schemaOfArgs(args: string): InputSchema {
  const properties: [string, JsonObject][] = [];
  const required: string[] = [];
  for (const [index, entry] of entriesOf(args).entries()) {
    const { name = `arg${index + 1}`, schema, optional } = readEntry(entry);
    if (properties.some(([taken]) => taken === name)) {
      throw invalidArgs(`ARGS names two arguments ${quoted(name)}.`, "Give each argument its own name.");
    }
    properties.push([name, schema]);
    if (!optional) required.push(name);
  }
  return {
    type: "object",
    properties: Object.fromEntries(properties),
    required,
    "x-arg-order": properties.map(([name]) => name),
  };
}

function entriesOf(args: string): string[] {
  const starts: RegExpExecArray[] = [];
  for (const found of args.matchAll(ENTRY_START)) {
    const position = Number(found[1] ?? found[2]);
    if (position === starts.length + 1) starts.push(found);
    else if (found[1] !== undefined && position > starts.length) {
      throw invalidArgs(
        `ARGS gives $${position} before $${starts.length + 1}.`,
        "Number the arguments from $1, in order.",
      );
    }
  }
  return starts.map((start, index) =>
    oneLine(args.slice(start.index + start[0].length, starts[index + 1]?.index)).replace(/^[-—–,] ?/, ""),
  );
}

function readEntry(entry: string): { name?: string; schema: JsonObject; optional: boolean } {
  const [, name, afterName = "", described] = NAMED_ENTRY.exec(entry) ?? [];
  const notes = [...notesOf(afterName), ...notesInProse(name === undefined ? entry : (described ?? ""))];
  const has = (word: string): boolean => notes.some((note) => note.toLowerCase() === word);
  const type = notes.map((note) => TYPE_BY_WORD.get(note.toLowerCase())).find(Boolean) ?? "string";
  const defaultText = notes.map((note) => DEFAULT_NOTE.exec(note)?.[1]).find(Boolean);
  const schema: JsonObject = {
    type: type === "any" ? undefined : type,
    description: (name === undefined ? entry : described) || undefined,
    default: defaultText === undefined ? undefined : defaultValue(defaultText, type),
    "x-path": has("path") || undefined,
    "x-quoted": notesOf(afterName).includes("quoted") || undefined,
  };
  return { name, schema, optional: defaultText !== undefined || has("optional") };
}

/** Notes are separated by commas, except inside a quoted or bracketed default. */
const notesOf = (group: string): string[] =>
  (group.match(/(?:"[^"]*"|\[[^[\]]*\]|\{[^{}]*\}|[^,;])+/g) ?? []).map((note) => note.trim());

/** Brackets in prose are usually prose, as in "the mailing (list) name". Only what cannot be is a note. */
function notesInProse(prose: string): string[] {
  return [...prose.matchAll(/\(([^()]*)\)(\.?$)?/g)].flatMap(([, group = "", atEnd]) => {
    const notes = notesOf(group);
    return notes.filter((note) => {
      const fallback = DEFAULT_NOTE.exec(note)?.[1];
      if (fallback !== undefined) return !fallback.includes(" ") || tryParseJson(fallback) !== undefined;
      if (/^(?:optional|integer|int|boolean|bool)$/i.test(note)) return true;
      return atEnd !== undefined && (notes.length > 1 || !/^(?:number|list)$/i.test(note));
    });
  });
}

function defaultValue(text: string, type: string): Json {
  const parsed = tryParseJson(text);
  if (type === "string") return typeof parsed === "string" ? parsed : text;
  if (parsed !== undefined) return parsed;
  if (type === "any") return text;
  throw invalidArgs(
    `In ARGS, the default ${quoted(text)} is not of type ${type}.`,
    "Write the default as JSON.",
  );
}

const invalidArgs = (message: string, fix: string): GrammarError =>
  new GrammarError("invalid_row", message, fix);

/** The ARGS text for a schema: the reverse of `schemaOfArgs`. */
export function describeArguments(schema: InputSchema): string {
  const entries = schema["x-arg-order"].map((name, index) => {
    const { type, default: fallback, description } = schema.properties[name] ?? {};
    const notes = [
      typeof type === "string" && type !== "string" && type,
      fallback === undefined ? !schema.required?.includes(name) && "optional" : `default ${textOf(fallback)}`,
    ].filter(Boolean);
    const described = typeof description === "string" ? ` - ${oneLine(description).replace(/\.$/, "")}` : "";
    return `$${index + 1} = ${name}${notes.length > 0 ? ` (${notes.join(", ")})` : ""}${described}.`;
  });
  return entries.join("\n") || "none.";
}
