import { html } from "hono/html";
import { actionForm, button, input, select, textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, Fields, PageContext } from "../../../doors/web/page.js";
import { badge, code, duration, receiptLink } from "../../../doors/web/parts.js";
import { reword } from "../../../doors/web/problems.js";
import { openingOf } from "../../../doors/web/wording.js";
import { type Answer, errorOf } from "../../../kernel/answer.js";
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
import { isBinary } from "../../../kernel/media.js";
import type { InputSchema } from "../../../kernel/row.js";
import { splitBody, unquoted } from "../../../kernel/syntax/body.js";
import { exampleOf, parseDocBlock } from "../../../kernel/syntax/doc-block.js";
import { counted } from "../../../util/wording.js";
import type { FullView } from "../views.js";
import { readRow } from "./row-frame.js";

const MOST_IMAGES = 12;
/** No draft is kept of an argument with such a name, or of any of a sensitive row's. */
const SECRET_NAME = /token|secret|passw|credential|authorization|api.?key/i;

export function tryForm(context: PageContext, row: FullView): Html {
  const { key, effect, enabled } = row;
  if (!enabled)
    return html`<p class="quiet">A disabled row cannot be called. <a href="${context.link(["directory", key, "edit"])}">Enable it</a> first.</p>`;
  const confirm = effect === "destructive" ? "This is destructive. Run it?" : undefined;
  return actionForm({
    id: "try",
    action: "row-try",
    fixed: { key, effect },
    fields: argumentFields(row),
    buttons: [button("Run", { look: "primary", confirm }), button("Show the request", { choice: "shape" })],
  });
}

export const tryRow: Action = async (context, fields) => {
  const { key, effect, input_schema } = await readRow(context, fields.text("key"));
  if (effect !== fields.text("effect"))
    throw new GrammarError(
      "STALE",
      `The effect of ${key} is now ${effect}.`,
      "Look at it again before you run it.",
    );
  const shape = fields.text("choice") === "shape";
  const answer = await context.dispatch({ key, args: typedArguments(input_schema, fields), shape });
  if (!answer.ok && answer.error === "approval_required") throw errorOf(answer);
  if (!answer.ok && !answer.ran && typeof answer.argument === "string")
    reword({ [answer.argument]: { field: fieldNameOf(answer.argument) } })(errorOf(answer));
  return { show: outcome(context, answer), repeatable: true };
};

function outcome(context: PageContext, answer: Answer): Html {
  const receipt = answer.receipt && receiptLink(context, answer.receipt);
  if (answer.ok) {
    const images: Html[] = [];
    const rest = withoutImages(answer.result, images);
    const state = answer.ran
      ? html`${badge("ok")}<span class="quiet">${duration(answer.ms)}</span>`
      : badge("not run");
    return html`<p class="row">${state}${receipt}</p>${images}${code(rest)}`;
  }
  const { ok: _ok, receipt: _receipt, key: _key, ms: _ms, ran, error, message, fix, ...details } = answer;
  return html`<p class="row">${badge(error, "bad")}${!ran && badge("not run")}${receipt}</p><p>${message} ${fix}</p>${Object.keys(details).length > 0 && code(details)}`;
}

/** Moves a result's images to `images`, and leaves a note where each was. */
function withoutImages(value: Json, images: Html[]): Json {
  if (isBinary(value) && /^image\/[\w.+-]+$/.test(value.mime_type) && images.length < MOST_IMAGES) {
    const alt = `Image ${images.length + 1} of the result`;
    images.push(html`<img alt="${alt}" src="data:${value.mime_type};base64,${value.base64}">`);
    return { ...value, base64: `(image ${images.length}, shown above)` };
  }
  if (Array.isArray(value)) return value.map((item) => withoutImages(item, images));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [name, item && withoutImages(item, images)]),
  );
}

type Argument = { name: string; property: JsonObject; types: string[]; choices?: Json[]; required: boolean };

/** An argument may have any name, including those of the form's own fields. */
const fieldNameOf = (argument: string): string => `arg:${encodeURIComponent(argument.toWellFormed())}`;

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
export function exampleArguments({ content, input_schema }: FullView): JsonObject {
  const all = argumentsOf(input_schema);
  const pieces = splitBody(exampleOf(parseDocBlock(content))?.body ?? "", all.length);
  const exampleValue = (piece: string, argument: Argument): Json => {
    try {
      return valueIn(unquoted(piece, argument.property), argument);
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
function typedArguments(schema: InputSchema, fields: Fields): JsonObject {
  return Object.fromEntries(
    argumentsOf(schema).flatMap((argument) => {
      const text = fields.text(fieldNameOf(argument.name));
      if (text === "") return [];
      return [[argument.name, argument.choices ? (tryParseJson(text) ?? null) : valueIn(text, argument)]];
    }),
  );
}

function argumentFields(row: FullView): Content {
  const all = argumentsOf(row.input_schema);
  if (all.length === 0) return html`<p class="quiet">It takes no arguments.</p>`;
  const example = new Map(Object.entries(exampleArguments(row)));
  const controls = (some: Argument[]): Html[] =>
    some.map((one) => control(one, example.get(one.name), row.sensitive || SECRET_NAME.test(one.name)));
  const folded = all.filter(({ name, required }) => !required && !example.has(name));
  return html`${controls(all.filter((one) => !folded.includes(one)))}${
    folded.length > 0 &&
    html`<details><summary>${counted(folded.length, "optional argument")}</summary><div class="stack">${controls(folded)}</div></details>`
  }`;
}

function control(
  { name, property, types, choices, required }: Argument,
  value: Json | undefined,
  secret: boolean,
): Html {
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
  if (isNumber) return input(field, name, { hint, placeholder, secret, value: text });
  return textArea(field, name, { hint, placeholder, secret, value: text, source: isJson });
}
