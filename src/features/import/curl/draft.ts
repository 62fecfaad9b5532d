import { type Json, type JsonObject, textOf } from "../../../kernel/json.js";
import { typeOfValue } from "../../../kernel/json-schema.js";
import type { InputSchema } from "../../../kernel/row.js";
import { describeArguments } from "../../../kernel/syntax/args-line.js";
import { joinBody } from "../../../kernel/syntax/body.js";
import type { Place, PlacementKeywords } from "../../../kernel/syntax/placement.js";
import { nameArguments } from "../openapi/arguments.js";
import { asTemplate, type Credentials, hasMark, percentDecoded, percentEncoded } from "./credentials.js";

interface PastedArgument {
  wireName: string;
  place: Place;
  example: Json;
  required?: boolean;
  /** Set for an argument that a template cannot place, such as a header or a multipart field. */
  keywords?: PlacementKeywords;
}

/** Collects the arguments and warnings while a request's parts are turned into templates. */
export class Draft {
  readonly arguments: PastedArgument[] = [];
  readonly notes: string[] = [];

  constructor(readonly credentials: Credentials) {}

  /** Adds an argument, and returns its placeholder for a template. */
  add(argument: PastedArgument): string {
    return `\${${this.arguments.push(argument)}}`;
  }

  /** The template of a query or a form, whose pairs keep their order and their names' spelling. */
  pairs(encoded: string, place: "query" | "field"): string {
    const decoded = (text: string): string | undefined => percentDecoded(text.replaceAll("+", " "));
    const fixed = (text: string): string =>
      asTemplate(this.credentials.extractFrom(text).replace(/[\s#]/g, encodeURIComponent));
    const templates = encoded
      .split("&")
      .filter(Boolean)
      .map((pair) => {
        const [, name, written = ""] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
        if (name === undefined) return fixed(pair);
        const [wireName, pasted] = [decoded(name) ?? name, decoded(written)];
        const value = this.credentials.extractNamed(wireName, pasted ?? written, place === "field");
        if (pasted === undefined) return `${fixed(name)}=${fixed(value)}`;
        const isFixed = hasMark(value) || hasMark(name);
        return `${fixed(name)}=${isFixed ? asTemplate(percentEncoded(value)) : this.add({ wireName, place, example: value })}`;
      });
    return templates.join("&");
  }
}

const MOST_EXAMPLE_CHARS = 500;
const DESCRIPTIONS = {
  path: "part of the path",
  query: "sent in the query",
  querystring: "the whole query",
  header: "sent as a header",
  cookie: "sent as a cookie",
  field: "a field of the body",
  body: "the whole body",
};

/** EX is one line, in which an empty piece is an argument left out. A value that it cannot show becomes a default. */
function fitsExample({ example, keywords }: PastedArgument): boolean {
  const text = textOf(example);
  // The defaults of placed arguments are never sent.
  return (
    keywords !== undefined ||
    (example !== null && /^[^\r\n]+$/.test(text) && text.length <= MOST_EXAMPLE_CHARS)
  );
}

function propertyOf(argument: PastedArgument): JsonObject {
  const { example, keywords, place, wireName } = argument;
  const type = typeof example === "number" ? "number" : typeOfValue(example);
  const isFile = keywords?.["x-file"] === true;
  return {
    type: isFile ? ["string", "object"] : example === null ? undefined : type,
    description: isFile
      ? "a file, as text or {mime_type, base64, filename}"
      : DESCRIPTIONS[place] + (fitsExample(argument) ? "" : ", and as it was pasted if left out"),
    ...(keywords && { ...keywords, "x-name": wireName }),
  };
}

/** The row's schema, its ARGS, and the body of its EX. */
export function describeDraft(draft: Draft): { schema: InputSchema; args: string; example: string } {
  const named = nameArguments(draft.arguments);
  const schema: InputSchema = {
    type: "object",
    properties: Object.fromEntries(named.map((argument) => [argument.name, propertyOf(argument)])),
    required: named.filter((argument) => argument.required && fitsExample(argument)).map(({ name }) => name),
    "x-arg-order": named.map(({ name }) => name),
  };
  const args = describeArguments(schema);
  const pieces = named.map((argument) => {
    const { name, example } = argument;
    if (!fitsExample(argument)) {
      Object.assign(schema.properties[name] ?? {}, { default: example });
      return "";
    }
    if (/[\r\n]/.test(textOf(example))) draft.notes.push(`In EX, the line breaks of ${name} are spaces.`);
    return textOf(example).replace(/[\r\n]+/g, " ");
  });
  return { schema, args, example: joinBody(pieces, pieces.length) };
}
