import { isJsonObject, type Json, stringifyJson, textOf } from "../../kernel/json.js";
import { bodyKindOf, type Placement } from "../../kernel/syntax/placement.js";

type Pair = [name: string, value: string];
type Encode = (text: string) => string;

export const percentEncode: Encode = (text) => encodeURIComponent(text.toWellFormed());

/** Leaves escapes and reserved characters as they are, except those that would end the value or change its sense. */
const encodeReserved: Encode = (text) => text.replace(/%(?![\da-f]{2})|[^%:/?@$,;=]+/gi, percentEncode);

/** How a value is escaped in an address or a form. */
export function encoderOf({ allowsReserved, place }: Placement): Encode {
  if (!allowsReserved) return percentEncode;
  return place === "path" ? (text) => encodeReserved(text).replaceAll("?", "%3F") : encodeReserved;
}

/** The pairs of a query or a form. */
export const encodedPairs = (placement: Placement, value: Json): string[] =>
  styledPairs(placement, value, encoderOf(placement)).map(
    ([name, text]) => `${name.replaceAll("=", "%3D")}=${text}`,
  );

const scalarText = (value: Json): string => (value === null ? "" : textOf(value));

const membersOf = (value: Json): [string, Json][] =>
  Object.entries(value ?? {}).filter((entry): entry is [string, Json] => entry[1] !== undefined);

/** A value with a media type of its own travels as one text, whatever its shape. */
function inMediaType({ mediaType }: Placement, value: Json): Json {
  if (mediaType === undefined) return value;
  return bodyKindOf(mediaType) === "json" ? stringifyJson(value) : textOf(value);
}

/** The encoded items of a list, or the names and values of an object in turn. */
function itemsOf(value: Json, encode: Encode): string[] {
  const items = isJsonObject(value) ? membersOf(value).flat(1) : Array.isArray(value) ? value : [value];
  return items.map((item) => encode(scalarText(item)));
}

/** The styles simple, label and matrix, which give one text for a path or a header. */
export function styledText(placement: Placement, given: Json, encode: Encode): string {
  const { style, explode } = placement;
  if (style === "matrix") {
    return styledPairs(placement, given, encode)
      .map(([name, text]) => (text === "" ? `;${name}` : `;${name}=${text}`))
      .join("");
  }
  const value = inMediaType(placement, given);
  const items =
    explode && isJsonObject(value)
      ? styledPairs(placement, value, encode).map((pair) => pair.join("="))
      : itemsOf(value, encode);
  return style === "label"
    ? `.${items.join(explode ? "." : ",")}`
    : items.join(delimiterOf(placement, encode));
}

const DELIMITERS: Record<string, string> = { spaceDelimited: " ", pipeDelimited: "|", tabDelimited: "\t" };

function delimiterOf({ style }: Placement, encode: Encode): string {
  const delimiter = DELIMITERS[style];
  return delimiter ? encode(delimiter) : ",";
}

/** The styles that give `name=value` pairs, for a query, a cookie or a form. */
export function styledPairs(placement: Placement, given: Json, encode: Encode): Pair[] {
  const { name, style, explode } = placement;
  const value = inMediaType(placement, given);
  const encoded = (pairs: [string, Json][]): Pair[] =>
    pairs.map(([key, item]) => [encode(key), encode(scalarText(item))]);
  if (style === "deepObject") return encoded(bracketed(name, value));
  if (explode && isJsonObject(value)) {
    return encoded(membersOf(value).flatMap(([key, item]) => repeated(key, item)));
  }
  if (explode) return encoded(repeated(name, value));
  return [[encode(name), itemsOf(value, encode).join(delimiterOf(placement, encode))]];
}

const repeated = (name: string, value: Json): [string, Json][] =>
  (Array.isArray(value) ? value : [value]).map((item) => [name, item]);

/** OpenAPI defines deepObject for one level. Deeper ones follow the usual `a[b][0][c]`. */
function bracketed(name: string, value: Json): [string, Json][] {
  if (typeof value !== "object" || value === null) return [[name, value]];
  return membersOf(value).flatMap(([key, item]) => bracketed(`${name}[${key}]`, item));
}
