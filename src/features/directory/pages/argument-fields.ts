import { html } from "hono/html";
import { input, select, textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Fields } from "../../../doors/web/screen.js";
import { openingOf } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  stringifyJson,
  textOf,
  tryParseJson,
} from "../../../kernel/json.js";
import { resolveRef, typeOfValue, typesOf } from "../../../kernel/json-schema.js";
import type { InputSchema, RowDefinition } from "../../../kernel/row.js";
import { splitBody } from "../../../kernel/syntax/body.js";
import { exampleOf, parseDocBlock } from "../../../kernel/syntax/doc-block.js";
import { counted } from "../../../util/wording.js";

type Argument = { name: string; property: JsonObject; types: string[]; choices?: Json[]; required: boolean };

/** An argument may have any name, including those of the form's own fields. */
export const fieldNameOf = (argument: string): string => `arg:${encodeURIComponent(argument.toWellFormed())}`;

function argumentsOf(schema: InputSchema): Argument[] {
  return schema["x-arg-order"].map((name) => {
    const own = schema.properties[name] ?? {};
    const referred = typeof own.$ref === "string" ? resolveRef(schema, own.$ref) : undefined;
    const property = { ...(isJsonObject(referred) && referred), ...own };
    const types = typesOf(own, schema).filter((type) => type !== "null");
    const listed = Array.isArray(property.enum) ? property.enum : undefined;
    const choices = listed ?? (types.join() === "boolean" ? [true, false] : undefined);
    return { name, property, types, choices, required: schema.required?.includes(name) === true };
  });
}

/** Numbers are read as JSON, which keeps every digit of a long one. Text that fits no type is the row's to refuse. */
function valueIn(text: string, { types }: Argument): Json {
  if (types.join() === "string") return text;
  const parsed = tryParseJson(text);
  return parsed !== undefined && (parsed === null || types.includes(typeOfValue(parsed))) ? parsed : text;
}

/** The row's EX, by name. */
export function exampleArguments({ content, input_schema }: RowDefinition): JsonObject {
  const all = argumentsOf(input_schema);
  const pieces = splitBody(exampleOf(parseDocBlock(content))?.body ?? "", all.length);
  const exampleValue = (piece: string, argument: Argument): Json => {
    try {
      return valueIn(piece, argument);
    } catch (error) {
      // An EX past the limits on JSON must not take its row's page down.
      if (error instanceof GrammarError) return piece;
      throw error;
    }
  };
  return Object.fromEntries(
    all.flatMap((argument, index) => {
      const piece = pieces[index];
      return piece ? [[argument.name, exampleValue(piece, argument)]] : [];
    }),
  );
}

/** What the form holds, without the fields that were left blank. */
export function typedArguments(schema: InputSchema, fields: Fields): JsonObject {
  return Object.fromEntries(
    argumentsOf(schema).flatMap((argument) => {
      const text = fields.text(fieldNameOf(argument.name));
      if (text === "") return [];
      return [[argument.name, argument.choices ? (tryParseJson(text) ?? null) : valueIn(text, argument)]];
    }),
  );
}

export function argumentFields(row: RowDefinition): Content {
  const all = argumentsOf(row.input_schema);
  if (all.length === 0) return html`<p class="quiet">It takes no arguments.</p>`;
  const example = new Map(Object.entries(exampleArguments(row)));
  const controls = (some: Argument[]): Html[] => some.map((one) => control(one, example.get(one.name)));
  const folded = all.filter(({ name, required }) => !required && !example.has(name));
  return html`${controls(all.filter((one) => !folded.includes(one)))}${
    folded.length > 0 &&
    html`<details><summary>${counted(folded.length, "optional argument")}</summary><div class="stack">${controls(folded)}</div></details>`
  }`;
}

function control({ name, property, types, choices, required }: Argument, value: Json | undefined): Html {
  const field = fieldNameOf(name);
  const kinds = types.filter((type) => type !== "integer" || !types.includes("number"));
  const isNumber = kinds.length === 1 && /integer|number/.test(kinds.join());
  const isJson = kinds.includes("object") || kinds.includes("array");
  const kind = kinds.length > 3 ? "JSON or text" : `${kinds.join(" or ")}${isJson ? ", as JSON" : ""}`;
  const about = typeof property.description === "string" && openingOf(property.description, 240);
  const hint = [kind, !required && "optional", about].filter(Boolean).join(" · ");
  const placeholder = property.default === undefined ? undefined : textOf(property.default);
  if (choices) {
    const options = choices.map((choice): [string, string] => [stringifyJson(choice), textOf(choice)]);
    const blank = required ? "Choose one" : `Leave out${placeholder ? ` (${placeholder})` : ""}`;
    return select(field, name, [["", blank], ...options], {
      hint,
      value: value === undefined ? "" : stringifyJson(value),
    });
  }
  const text = value === undefined ? "" : typeof value === "string" ? value : stringifyJson(value, 2);
  // A browser's number field would round a long integer.
  if (isNumber) return input(field, name, { hint, placeholder, value: text });
  return textArea(field, name, { hint, placeholder, value: text, source: isJson });
}
