import { type Json, type JsonObject, stringifyJson } from "../../json.js";
import { listOf, objectOf } from "./forms.js";
import { isLegalName } from "./names.js";

const NOTE_CHARS = 200;

/** Keywords that some client refuses, and the words that say the same to a model. */
const WORDS_BY_KEYWORD = {
  format: "Format:",
  pattern: "Pattern:",
  exclusiveMinimum: "More than",
  exclusiveMaximum: "Less than",
  multipleOf: "A multiple of",
  default: "Default:",
};

export function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

export const listNote = (words: string, values: Json[]): string =>
  `${words} ${clipped(values.map((value) => stringifyJson(value)).join(", "), NOTE_CHARS)}.`;

/** What a published schema leaves out, as sentences for its description. */
export function notesOn(form: JsonObject): string[] {
  const unnamed = Object.keys(objectOf(form.properties)).filter((name) => !isLegalName(name));
  return [
    ...Object.entries(WORDS_BY_KEYWORD).flatMap(([keyword, words]) => {
      const value = form[keyword];
      return value === undefined ? [] : listNote(words, [value]);
    }),
    ...(unnamed.length > 0 ? [listNote("Also takes the fields", unnamed)] : []),
  ];
}

export function withNotes(text: string, notes: string[]): string {
  const needsStop = notes.length > 0 && /[^.!?…]$/.test(text);
  return [needsStop ? `${text}.` : text, ...new Set(notes)].join(" ").trim();
}

/** The choice between sets of arguments that a combinator at the root asks for. */
export function choiceNote(root: JsonObject, aliases: Map<string, string>): string | undefined {
  const choices = listOf(root.oneOf ?? root.anyOf).map((branch) =>
    listOf(objectOf(branch).required)
      .map((name) => aliases.get(String(name)) ?? name)
      .join(" and "),
  );
  if (choices.length === 0 || choices.includes("")) return undefined;
  return `Give ${root.oneOf ? "exactly" : "at least"} one of: ${clipped(choices.join("; "), NOTE_CHARS)}.`;
}
