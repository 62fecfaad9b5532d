// The documentation block of a script that is saved as a row, worked out from one run of it.
import { GrammarError, quoted } from "../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../kernel/json.js";
import { typeOfValue } from "../../kernel/json-schema.js";
import { joinBody } from "../../kernel/syntax/body.js";
import { formatDocBlock } from "../../kernel/syntax/doc-block.js";
import { formatTag } from "../../kernel/syntax/tags.js";

const MOST_ARGUMENTS = 100;
const MOST_CHECKED_FIELDS = 8;
const ARGUMENT_NAME = /^(?!__proto__$)[A-Za-z_][\w-]{0,63}$/;
/** Texts that a block would not give back as they are. */
const NEEDS_QUOTES = /^$|[\p{Cc}\p{Cs}]/u;
/** A name where an object literal has one, as in `{ total, "open": 1 }`. */
const WRITTEN_FIELD = /[{,]\s*["']?([A-Za-z_]\w{0,63})["']?\s*(?=[:,}])/g;

export interface ScriptRun {
  code: string;
  input: JsonObject;
  result: Json;
}

export function blockOfScript(key: string, what: string, whenToUse: string, run: ScriptRun): string {
  const given = argumentsOf(run.input);
  const pieces = given.map(({ piece }) => piece);
  return formatDocBlock({
    WHAT: what,
    WHEN_TO_USE: whenToUse,
    ARGS: given.map(({ entry }, index) => `$${index + 1} = ${entry}.`).join("\n") || "none.",
    EX: formatTag(key, joinBody(pieces, pieces.length)),
    TESTS: testsOf(run),
  });
}

/** Each member's entry in ARGS, and its piece of EX. */
function argumentsOf(input: JsonObject): { entry: string; piece: string }[] {
  const members = Object.entries(input);
  if (members.length > MOST_ARGUMENTS)
    throw unfitInput(
      `has ${members.length} members, and a row can take ${MOST_ARGUMENTS}`,
      "Put some in one object",
    );
  return members.map(([name, value = null]) => {
    if (!ARGUMENT_NAME.test(name))
      throw unfitInput(
        `has the name ${quoted(name)}, which an argument cannot have`,
        "Use up to 64 letters, digits, dashes and underscores, starting with a letter",
      );
    if (value === null) return { entry: `${name} (json, default null)`, piece: "" };
    if (typeof value !== "string")
      return { entry: `${name} (${typeOf(value)})`, piece: stringifyJson(value) };
    return NEEDS_QUOTES.test(value)
      ? { entry: `${name} (quoted)`, piece: stringifyJson(value) }
      : { entry: name, piece: value };
  });
}

export const unfitInput = (problem: string, fix: string): GrammarError =>
  new GrammarError(
    "invalid",
    `The script's input ${problem}.`,
    `${fix}, run it again, and save that receipt.`,
  );

/** One whole number does not say that the next will be. */
const typeOf = (value: Json): string => typeOfValue(value).replace("integer", "number");

const TYPE_IN_WORDS: Record<string, string> = {
  object: "an object",
  array: "a list",
  string: "a text",
  number: "a number",
  boolean: "true or false",
};

/** The result's shape in words, and checks on that alone, which hold as the data behind it changes. */
function testsOf({ code, result }: ScriptRun): string {
  const type = typeOf(result);
  const fields = isJsonObject(result) ? writtenFields(code, result) : [];
  const isOfObjects = Array.isArray(result) && result.length > 0 && result.every(isJsonObject);
  const names = fields.map(([name]) => name).join(", ");
  const expectsGaps = /\bnull\b|\?\./.test(code);
  const checks = fields.map(([name, type]) => {
    // Texts and objects are mostly looked up, and the next record may lack one.
    const mayBeAbsent = type === "string" || type === "object" || (expectsGaps && type !== "array");
    // Quotes keep a field with a name such as `null` from being read as syntax.
    return `type("${name}") == '${type}'${mayBeAbsent ? ` || "${name}" == \`null\`` : ""}`;
  });
  if (isOfObjects) checks.push("length([?type(@) != 'object']) == `0`");
  const prose = `${TYPE_IN_WORDS[type] ?? "nothing"}${isOfObjects ? " of objects" : names && ` with ${names}`}.`;
  return [prose, ...[`type(@) == '${type}'`, ...checks].map((check) => `expect ${check}`)].join("\n");
}

/** With their types. A field that the code does not spell out came from the data, as in a count by status. */
function writtenFields(code: string, result: JsonObject): [name: string, type: string][] {
  const written = new Set(Array.from(code.matchAll(WRITTEN_FIELD), ([, name]) => name));
  return Object.entries(result)
    .filter(([name, value]) => written.has(name) && value !== null)
    .slice(0, MOST_CHECKED_FIELDS)
    .map(([name, value = null]) => [name, typeOf(value)]);
}
