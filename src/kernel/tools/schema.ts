import { sha256 } from "../hash.js";
import { type Json, type JsonObject, listOr, member, objectOr, stringifyJson } from "../json.js";
import type { InputSchema } from "../row.js";
import { acceptsAnyType, createFlattener, type Forms } from "./flatten.js";

const SCHEMA_CHARS = 6000;
const MAX_ENUM_VALUES = 50;

/** How much of a schema is shown. With no room for descriptions, there are no enums either. */
type Detail = { depth: number; descriptionChars: number };

const LEAST_DETAIL: Detail = { depth: 0, descriptionChars: 0 };
const MORE_DETAIL: Detail[] = [
  { depth: 0, descriptionChars: 80 },
  { depth: 1, descriptionChars: 80 },
  ...[1, 2, 3, 4].map((depth) => ({ depth, descriptionChars: 300 })),
];

const BOUNDS_BY_TYPE: Record<string, string[]> = {
  string: ["minLength", "maxLength"],
  number: ["minimum", "maximum"],
  integer: ["minimum", "maximum"],
  array: ["minItems", "maxItems"],
};

/** Some clients drop a tool over a schema with no type, so "anything" is spelled out. */
const ANY_ITEM = { anyOf: ["string", "number", "boolean", "object"].map((type) => ({ type })) };

/**
 * @reference format MCP tool schemas
 * Claude, OpenAI and Gemini each refuse parts of JSON Schema, so tools are published in a subset. Calls are still
 * validated against the row's own schema. No output schema is published, since a client discards a result that breaks
 * one.
 *
 * | In the row's schema | Published as |
 * |---|---|
 * | `oneOf`, `anyOf` or `allOf` at the root | One flat object |
 * | Several types, or none | `anyOf` |
 * | `format`, `pattern`, `default`, exclusive bounds, `null`, enums of numbers | Words in the description |
 * | `$ref` | Written out, to four levels at most |
 * | A name outside `[A-Za-z0-9_-]{1,64}`, such as `page[size]` | An alias, `page_size`. Calls may use either |
 * | More than 6,000 characters | Shorter descriptions and fewer levels, with every argument |
 */

/**
 * A row's schema in the subset that Claude, OpenAI and Gemini all accept, in as much detail as fits.
 * It is a guide for the model: calls are validated against the original.
 */
export function publishSchema(schema: InputSchema): JsonObject {
  const flatten = createFlattener(schema);
  let fitting = new Writer(flatten, LEAST_DETAIL).root(schema);
  for (const detail of MORE_DETAIL) {
    const fuller = new Writer(flatten, detail).root(schema);
    if (stringifyJson(fuller).length > SCHEMA_CHARS) break;
    fitting = fuller;
  }
  return fitting;
}

class Writer {
  constructor(
    private readonly flatten: (schema: Json | undefined) => Forms,
    private readonly detail: Detail,
  ) {}

  root(schema: InputSchema): JsonObject {
    const form = this.flatten(schema).get("object") ?? schema;
    const aliases = publishedNames(schema["x-arg-order"]);
    const properties = [...aliases].map(([name, alias]) => [
      alias,
      this.value(member(objectOr(form.properties), name), []),
    ]);
    const required = listOr(form.required).flatMap((name) => aliases.get(String(name)) ?? []);
    return defined({
      type: "object",
      description: choiceNote(schema, aliases),
      properties: Object.fromEntries(properties),
      required: required.length > 0 ? required : undefined,
    });
  }

  /** `trail` is the schemas that enclose this one. Meeting one again is recursion, which is cut there. */
  private value(schema: Json | undefined, trail: (Json | undefined)[]): JsonObject {
    const forms = this.flatten(schema);
    const inner =
      trail.length < this.detail.depth && !trail.includes(schema) ? [...trail, schema] : undefined;
    const shown = shownForms(forms);
    const branches = shown.map(([type, form]) => this.branch(type, form, inner));
    const notes = shown.flatMap(([, form], index) => [
      ...(form.enum && !branches[index]?.enum ? [listNote("One of:", listOr(form.enum))] : []),
      ...notesOn(form),
    ]);
    if (forms.has("null") && !acceptsAnyType(forms)) notes.push("May be null.");
    const { descriptionChars } = this.detail;
    const written = shown.map(([, form]) => form.description).find((text) => typeof text === "string");
    const description = withNotes(clipped(written?.trim() ?? "", descriptionChars), notes);
    return defined({
      ...(branches.length > 1 ? { anyOf: branches } : (branches[0] ?? { type: "string" })),
      description: descriptionChars > 0 && description ? description : undefined,
    });
  }

  private branch(type: string, form: JsonObject, trail: (Json | undefined)[] | undefined): JsonObject {
    const branch: JsonObject = { type };
    for (const bound of BOUNDS_BY_TYPE[type] ?? []) {
      if (typeof form[bound] === "number") branch[bound] = form[bound];
    }
    const values = listOr(form.enum);
    // Gemini takes enums of strings only, and none of them empty.
    const isListable = type === "string" && values.length <= MAX_ENUM_VALUES && !values.includes("");
    if (isListable && this.detail.descriptionChars > 0) branch.enum = form.enum;
    if (type === "array")
      branch.items = trail && form.items ? this.value(form.items, trail) : this.bareItem(form.items);
    if (type === "object" && trail) {
      const fields = Object.entries(objectOr(form.properties)).filter(([name]) => isLegalName(name));
      const required = listOr(form.required).filter((name) => fields.some(([field]) => field === name));
      if (fields.length > 0)
        branch.properties = Object.fromEntries(
          fields.map(([name, field]) => [name, this.value(field, trail)]),
        );
      if (required.length > 0) branch.required = required;
    }
    return defined(branch);
  }

  /** An array needs `items` even where the detail ends. */
  private bareItem(schema: Json | undefined): JsonObject {
    const [type, another] = shownForms(this.flatten(schema)).map(([name]) => name);
    if (type === undefined || another) return ANY_ITEM;
    return type === "array" ? { type, items: ANY_ITEM } : { type };
  }
}

function shownForms(forms: Forms): [string, JsonObject][] {
  // Authors often leave out the type where `properties` or `items` makes it plain.
  const implied = forms.get("object")?.properties ? "object" : forms.get("array")?.items && "array";
  const isImplied = implied && acceptsAnyType(forms);
  const hasFractions = forms.has("number");
  return [...forms].filter(([type]) =>
    isImplied ? type === implied : type !== "null" && !(type === "integer" && hasFractions),
  );
}

const defined = (object: JsonObject): JsonObject =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));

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

function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

const listNote = (words: string, values: Json[]): string =>
  `${words} ${clipped(values.map((value) => stringifyJson(value)).join(", "), NOTE_CHARS)}.`;

/** What a published schema leaves out, as sentences for its description. */
function notesOn(form: JsonObject): string[] {
  const unnamed = Object.keys(objectOr(form.properties)).filter((name) => !isLegalName(name));
  return [
    ...Object.entries(WORDS_BY_KEYWORD).flatMap(([keyword, words]) => {
      const value = form[keyword];
      return value === undefined ? [] : listNote(words, [value]);
    }),
    ...(unnamed.length > 0 ? [listNote("Also takes the fields", unnamed)] : []),
  ];
}

function withNotes(text: string, notes: string[]): string {
  const needsStop = notes.length > 0 && /[^.!?…]$/.test(text);
  return [needsStop ? `${text}.` : text, ...new Set(notes)].join(" ").trim();
}

/** The choice between sets of arguments that a combinator at the root asks for. */
function choiceNote(root: JsonObject, aliases: Map<string, string>): string | undefined {
  const choices = listOr(root.oneOf ?? root.anyOf).map((branch) =>
    listOr(objectOr(branch).required)
      .map((name) => aliases.get(String(name)) ?? name)
      .join(" and "),
  );
  if (choices.length === 0 || choices.includes("")) return undefined;
  return `Give ${root.oneOf ? "exactly" : "at least"} one of: ${clipped(choices.join("; "), NOTE_CHARS)}.`;
}

const LONGEST_NAME = 64;
const DIGEST_CHARS = 6;

const isLegalName = (name: string): boolean => /^[\w-]{1,64}$/.test(name);

/** The name under which each argument is published: its own, unless a client would refuse that. */
export function publishedNames(names: string[]): Map<string, string> {
  const taken = new Set(names);
  return new Map(
    names.map((name) => {
      if (isLegalName(name)) return [name, name];
      const plain = name.replace(/[^\w-]+/g, "_").replace(/^_+|_+$/g, "");
      const alias =
        isLegalName(plain) && !taken.has(plain)
          ? plain
          : `${plain.slice(0, LONGEST_NAME - DIGEST_CHARS - 1)}_${sha256(name).slice(0, DIGEST_CHARS)}`;
      taken.add(alias);
      return [name, alias];
    }),
  );
}

/** A call's arguments under the row's own names. Those are accepted too, since ARGS shows them. */
export function withOwnNames(given: JsonObject, names: string[]): JsonObject {
  if (names.every(isLegalName)) return given;
  const own = new Map([...publishedNames(names)].map(([name, alias]) => [alias, name]));
  return Object.fromEntries(Object.entries(given).map(([name, value]) => [own.get(name) ?? name, value]));
}
