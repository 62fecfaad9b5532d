import { resolveConflict } from "../../../doors/web/conflict.js";
import type { Fields } from "../../../doors/web/page.js";
import { capitalised } from "../../../doors/web/wording.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  parseJson,
  stringifyJson,
  tryParseJson,
} from "../../../kernel/json.js";
import { DEFINITION_FIELDS, type RowDefinition } from "../../../kernel/row.js";
import { toLf } from "../../../util/lines.js";

type Name = Exclude<keyof RowDefinition, "key">;

type RowFields = { [Field in Name]?: RowDefinition[Field] | null };

/** A row's fields as the editor's controls hold them. */
export type FieldTexts = Record<Name, string>;

/** A row as the editor last saw it. It travels in the form, since the server keeps nothing between requests. */
export type Snapshot = { hash: string; texts: FieldTexts };

const NAMES = DEFINITION_FIELDS.filter((name) => name !== "key");
const JSON_FIELDS: Name[] = ["server", "input_schema"];

const LABELS: Partial<Record<Name, string>> = { ontology: "Job", timeout_ms: "Timeout in ms" };

/** What the editor calls a field. */
export const labelOf = (name: Name): string => LABELS[name] ?? capitalised(name.replace("_", " "));

const textsFrom = (textOf: (name: Name) => string): FieldTexts =>
  Object.fromEntries(NAMES.map((name) => [name, textOf(name)])) as FieldTexts;

/** Line ends are as a browser gives them back, so that a field that was not touched is not a change. */
export const textsOf = (row: RowFields): FieldTexts =>
  textsFrom((name) => {
    const value = row[name] ?? "";
    return typeof value === "string" ? toLf(value) : stringifyJson(value, 2);
  });

/** A field that the form does not offer is as it was. */
export const typedTexts = (fields: Fields, base: FieldTexts): FieldTexts =>
  textsFrom((name) => (fields.has(name) ? fields.text(name) : base[name]));

export const snapshotOf = (row: RowFields, hash: string): Snapshot => ({
  hash,
  texts: textsOf(row),
});

export function snapshotIn(fields: Fields): Snapshot {
  const seen = tryParseJson(fields.text("base"));
  const texts = isJsonObject(seen) && seen.texts;
  if (isJsonObject(texts) && NAMES.every((name) => typeof texts[name] === "string")) return seen as Snapshot;
  throw new GrammarError("bad_request", "The form does not say what it was edited from.", "Reload the page.");
}

export const changedNames = (from: FieldTexts, to: FieldTexts): Name[] =>
  NAMES.filter((name) => from[name] !== to[name]);

/** The arguments of a write that turns one into the other. */
export const changesBetween = (from: FieldTexts, to: FieldTexts): JsonObject =>
  Object.fromEntries(changedNames(from, to).map((name) => [name, valueIn(name, to[name])]));

function valueIn(name: Name, text: string): Json {
  if (!JSON_FIELDS.includes(name)) return text;
  try {
    return text.trim() === "" ? null : parseJson(text);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new GrammarError(
      "invalid_row",
      `${labelOf(name)} is not JSON: ${messageOf(error)}.`,
      "Correct it, or leave it blank.",
      {
        field: name,
      },
    );
  }
}

/** The fields to save over someone else's change, once the editor has been shown them and agreed. */
export function resolveFields(fields: Fields, base: FieldTexts, theirs: FieldTexts): FieldTexts {
  const mine = typedTexts(fields, base);
  const texts = resolveConflict(
    fields,
    NAMES.map((name) => ({
      label: labelOf(name),
      isValue: name !== "content" && !JSON_FIELDS.includes(name),
      base: base[name],
      mine: mine[name],
      theirs: theirs[name],
    })),
  );
  return textsFrom((name) => texts[NAMES.indexOf(name)] ?? "");
}
