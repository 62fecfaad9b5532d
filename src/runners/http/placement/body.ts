import { quoted } from "../../../kernel/errors.js";
import { canonicalJson } from "../../../kernel/hash.js";
import { isJsonObject, type Json, stringifyJson, textOf } from "../../../kernel/json.js";
import { bodyKindOf, itemPrefixOf, type Placement, placementOf } from "../../../kernel/syntax/placement.js";
import { fileOf, isOneMediaType } from "./file.js";
import { encodeMultipart } from "./multipart.js";
import { badArgument } from "./refusal.js";
import { encodedPairs, percentEncode } from "./styles.js";

export type Placed = [Placement, Json];

interface Body {
  contentType: string;
  content: Uint8Array | string;
}

/** Encodes the arguments whose place is `body` or `field`. */
export function encodeBody(mediaType: string, placed: Placed[]): Body {
  const kind = bodyKindOf(mediaType);
  const whole = placed.find(([{ place }]) => place === "body");
  if (kind === "raw") return rawBody(mediaType, whole);
  if (kind === "json") {
    const value =
      whole && placed.length === 1
        ? whole[1]
        : Object.fromEntries(fieldsOf(placed).map(([{ name }, item]) => [name, item]));
    return { contentType: mediaType, content: stringifyJson(value) };
  }
  if (kind === "multipart") {
    const { boundary, bytes } = encodeMultipart(fieldsOf(placed));
    return { contentType: `${mediaType}; boundary=${boundary}`, content: bytes };
  }
  return { contentType: mediaType, content: encodeForm(placed) };
}

/** Encodes an argument that is the whole query. */
export function encodeQuery([placement, value]: Placed): string {
  const kind = placement.mediaType === undefined ? "form" : bodyKindOf(placement.mediaType);
  if (kind === "form") return encodeForm([[{ ...placement, place: "body" }, value]]);
  return percentEncode(kind === "json" ? stringifyJson(value) : textOf(value));
}

function encodeForm(placed: Placed[]): string {
  const [only, text] = (placed.length === 1 && placed[0]) || [];
  // Such a text is a form already, so only what a form cannot hold is encoded.
  if (only?.place === "body" && typeof text === "string")
    return text.replace(/[^\x21-\x7e]+|#/g, percentEncode);
  const pairs = fieldsOf(placed).flatMap(([placement, value]) => {
    // A form has no nesting, and servers that take an object in one field take it as JSON.
    const isPlain = !placement.isStyled && placement.mediaType === undefined;
    return encodedPairs(placement, isPlain && isJsonObject(value) ? stringifyJson(value) : value);
  });
  return pairs.join("&");
}

function rawBody(mediaType: string, whole: Placed | undefined): Body {
  const prefix = itemPrefixOf(mediaType);
  if (prefix !== undefined && Array.isArray(whole?.[1])) {
    const lines = whole[1].map((item) => `${prefix}${stringifyJson(item)}\n`);
    return { contentType: mediaType, content: lines.join("") };
  }
  const file = whole ? fileOf(whole[0].argument, whole[1]) : { bytes: "", mimeType: undefined };
  const contentType = isOneMediaType(mediaType) ? mediaType : (file.mimeType ?? "application/octet-stream");
  return { contentType, content: file.bytes };
}

/** The fields, then those members of a whole-body argument that no field has given. */
function fieldsOf(placed: Placed[]): Placed[] {
  const fields = placed.filter(([{ place }]) => place === "field");
  const [whole, value] = placed.find(([{ place }]) => place === "body") ?? [];
  if (whole === undefined) return fields;
  if (!isJsonObject(value))
    throw badArgument(whole.argument, "is not an object", "Give it as a JSON object.");
  const others = Object.entries(value).flatMap(([name, item]): Placed[] => {
    if (item === undefined) return [];
    const twin = fields.find(([field]) => field.name === name);
    if (!twin)
      return [[placementOf(whole.argument, { ...whole.encoding[name], "x-name": name }, "field"), item]];
    if (canonicalJson(twin[1]) === canonicalJson(item)) return [];
    throw badArgument(
      whole.argument,
      `gives ${quoted(name)} another value than the argument ${quoted(twin[0].argument)} does`,
      "Give it in one of the two.",
    );
  });
  return [...fields, ...others];
}
