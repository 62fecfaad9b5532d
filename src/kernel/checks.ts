import { GrammarError, messageOf, quoted } from "./errors.js";
import { type Json, stringifyJson, stringsIn, textOf, tryParseJson } from "./json.js";
import { compileSelect } from "./select.js";

/** Returns why a value fails the check, or undefined when it passes. */
export type Check = (value: Json) => string | undefined;

/** Compiling grows faster than a pattern's length, and holds up every other caller. */
const MAX_PATTERN_CHARS = 10_000;
const FORMS = 'Write contains "text", not contains "text", matches /pattern/, or JMESPath that gives true.';

/** The one check language. Throws `invalid` for a line that is not in it. */
export async function compileCheck(line: string): Promise<Check> {
  const source = line.trim();
  try {
    const [, negation, literal] = /^(not\s+)?contains\s+(["'].*)$/is.exec(source) ?? [];
    if (literal !== undefined) return containsCheck(textOfLiteral(literal), negation === undefined);
    const [, pattern, flags = ""] = /^matches\s+\/(.*)\/([ims]*)$/is.exec(source) ?? [];
    return pattern === undefined ? expressionCheck(source) : await matchesCheck(pattern, flags.toLowerCase());
  } catch (error) {
    throw new GrammarError(
      "invalid",
      `The check ${quoted(source)} cannot be read. ${messageOf(error)}`,
      FORMS,
    );
  }
}

function textOfLiteral(literal: string): string {
  const text = /^'(.*)'$/s.exec(literal)?.[1] ?? tryParseJson(literal);
  if (typeof text !== "string") throw new Error("Its text is not one quoted string.");
  return text;
}

/** The value as text, and each string within it, since JSON escapes would hide quotes and new lines. */
const textsOf = (value: Json): string[] =>
  typeof value === "object" ? [textOf(value), ...stringsIn(value)] : [textOf(value)];

function containsCheck(needle: string, wanted: boolean): Check {
  return (value) => {
    if (textsOf(value).some((text) => text.includes(needle)) === wanted) return undefined;
    return `The result ${wanted ? "does not contain" : "contains"} ${quoted(needle)}.`;
  };
}

async function matchesCheck(pattern: string, flags: string): Promise<Check> {
  if (pattern.length > MAX_PATTERN_CHARS)
    throw new Error(`Its pattern is over ${MAX_PATTERN_CHARS} characters.`);
  const { RE2JS } = await import("re2js");
  const expression = RE2JS.compile(`${flags && `(?${flags})`}${RE2JS.translateRegExp(pattern)}`);
  return (value) =>
    textsOf(value).some((text) => expression.test(text))
      ? undefined
      : `The result does not match /${pattern}/${flags}.`;
}

function expressionCheck(expression: string): Check {
  const select = compileSelect(expression);
  return (value) => {
    try {
      const outcome = select(value);
      return outcome === true
        ? undefined
        : `${expression} gave ${stringifyJson(outcome).slice(0, 200)}, not true.`;
    } catch (error) {
      return messageOf(error);
    }
  };
}
