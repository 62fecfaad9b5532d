import { GrammarError, quoted } from "../../kernel/errors.js";
import { type Json, tryParseJson } from "../../kernel/json.js";

/** A shell word, whose type its reader decides, or the value of a `:=`. */
export type Given = { word: string } | { json: Json };

export const asGiven = (given: Given): Json => ("word" in given ? given.word : given.json);

export const badArguments = (message: string, fix: string): GrammarError =>
  new GrammarError("bad_arguments", message, fix);

/** Reads the `name=value` and `name:=JSON` words of a repeated option. */
export function namedValues(flag: string, pairs: string[]): Map<string, Given> {
  const named = new Map<string, Given>();
  for (const pair of pairs) {
    const [, name, asJson, text = ""] = /^([^=]+?)(:?)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined)
      throw badArguments(`A value of ${flag} has no name.`, `Write it as ${flag} name=value.`);
    if (named.has(name)) {
      throw badArguments(
        `${quoted(name)} is named twice.`,
        `Name it once. A list is JSON, such as '["a","b"]'.`,
      );
    }
    const value = asJson ? tryParseJson(text) : text;
    if (value === undefined) {
      throw badArguments(
        `The value of ${quoted(name)} is not JSON.`,
        "Correct it, or write = in place of := for text.",
      );
    }
    named.set(name, asJson ? { json: value } : { word: text });
  }
  return named;
}
