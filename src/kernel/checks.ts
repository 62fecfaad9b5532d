import { nextTurn } from "../util/time.js";
import { GrammarError, messageOf, quoted } from "./errors.js";
import { type Json, sizeOf, stringifyJson, stringsIn, textOf, tryParseJson } from "./json.js";
import { ifQuick, OVER_BUDGET, risk } from "./metering/meter.js";
import type { Offload } from "./metering/offload.js";
import { patternCompiler, patternTest, sizeOfPattern } from "./pattern.js";
import { compileSelect } from "./select.js";

/** Returns why a value fails the check, or undefined when it passes. */
export type Check = (value: Json) => string | undefined;

/** Compiling grows faster than a pattern's length, and holds up every other caller. */
const MAX_PATTERN_CHARS = 10_000;
const MAX_PATTERN_SIZE = 50_000;
const SMALL_PATTERN = 500;
const FORMS = 'Write contains "text", not contains "text", matches /pattern/, or JMESPath that gives true.';

/**
 * @reference format Checks
 * | Check | Passes when |
 * |---|---|
 * | `contains "text"`, `not contains "text"` | The text is, or is not, in the result |
 * | `matches /pattern/i` | The RE2 pattern, of up to 10,000 characters, matches. The flags are `i`, `m` and `s` |
 * | Anything else | As JMESPath over the result, it gives `true` |
 */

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

/** Why a value fails a check, found without holding the serving thread. */
export async function runCheck(line: string, value: Json, offload: Offload): Promise<string | undefined> {
  // A row or a task may have any number of checks.
  await nextTurn();
  const check = await compileCheck(line);
  const quick = ifQuick(() => check(value));
  if (quick !== OVER_BUDGET) return quick;
  try {
    return (await offload("check", line, value)) ?? undefined;
  } catch (error) {
    if (error instanceof GrammarError && error.code === "too_large") return error.message;
    throw error;
  }
}

function textOfLiteral(literal: string): string {
  const text = /^'(.*)'$/s.exec(literal)?.[1] ?? tryParseJson(literal);
  if (typeof text !== "string") throw new Error("Its text is not one quoted string.");
  return text;
}

/** The value as text, and each string within it, since JSON escapes would hide quotes and new lines. */
function textsOf(value: Json): string[] {
  risk(sizeOf(value, new WeakMap()) / 4);
  return typeof value === "object" ? [textOf(value), ...stringsIn(value)] : [textOf(value)];
}

function containsCheck(needle: string, wanted: boolean): Check {
  return (value) => {
    if (textsOf(value).some((text) => text.includes(needle)) === wanted) return undefined;
    return `The result ${wanted ? "does not contain" : "contains"} ${quoted(needle)}.`;
  };
}

async function matchesCheck(pattern: string, flags: string): Promise<Check> {
  if (pattern.length > MAX_PATTERN_CHARS)
    throw new Error(`Its pattern is over ${MAX_PATTERN_CHARS} characters.`);
  if (sizeOfPattern(pattern) > MAX_PATTERN_SIZE) throw new Error("Its repeats make its pattern too large.");
  const compile = await patternCompiler();
  if (sizeOfPattern(pattern) > SMALL_PATTERN) await nextTurn();
  const matches = compile(pattern, flags);
  const test = patternTest(pattern, () => matches);
  return (value) =>
    textsOf(value).some(test) ? undefined : `The result does not match /${pattern}/${flags}.`;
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
