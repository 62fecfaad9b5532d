import { GrammarError, quoted } from "../../kernel/errors.js";
import { canonicalJson, randomHex } from "../../kernel/hash.js";
import { isJsonObject, type Json, stringifyJson, textOf } from "../../kernel/json.js";
import { isBinary } from "../../kernel/media.js";
import {
  bodyKindOf,
  HEADER_VALUE,
  itemPrefixOf,
  type Placement,
  placementOf,
} from "../../kernel/syntax/placement.js";
import { encodedPairs, percentEncode, styledPairs } from "./styles.js";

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

interface Part {
  name: string;
  content: Uint8Array | string;
  mimeType?: string;
  filename?: string;
}

/** FormData would do, but it is asynchronous, rewrites new lines and cannot give a text part a type. */
function encodeMultipart(fields: [Placement, Json][]): { boundary: string; bytes: Uint8Array } {
  const boundary = `grammar-${randomHex(16)}`;
  const chunks = fields
    .flatMap(([placement, value]) => partsOf(placement, value))
    .flatMap((part) => [`--${boundary}\r\n${headersOf(part)}\r\n`, part.content, "\r\n"]);
  return {
    boundary,
    bytes: Buffer.concat([...chunks, `--${boundary}--\r\n`].map((chunk) => Buffer.from(chunk))),
  };
}

function partsOf(placement: Placement, value: Json): Part[] {
  const { name, mediaType, isFile, isStyled } = placement;
  if (!isFile && mediaType !== undefined && bodyKindOf(mediaType) === "json") {
    return [{ name, content: stringifyJson(value), mimeType: mediaType }];
  }
  if (!isFile && isStyled) {
    return styledPairs(placement, value, (text) => text).map(([key, content]) => ({ name: key, content }));
  }
  const declaredType = isOneMediaType(mediaType) ? mediaType : undefined;
  return (Array.isArray(value) ? value : [value]).flatMap((item): Part[] => {
    if (item === null) return [];
    if (isBinary(item) || (isFile && typeof item === "string")) {
      const file = fileOf(placement.argument, item);
      const mimeType = file.mimeType ?? declaredType ?? "text/plain";
      return [
        { name, content: file.bytes, mimeType, filename: file.filename ?? filenameFor(name, mimeType) },
      ];
    }
    return [
      { name, content: textOf(item), mimeType: typeof item === "object" ? "application/json" : declaredType },
    ];
  });
}

const EXTENSIONS: Record<string, string> = {
  "text/plain": "txt",
  "audio/mpeg": "mp3",
  "text/markdown": "md",
};

/** Servers take a part for a file only when it has a file name, and many judge it by the extension. */
function filenameFor(field: string, mimeType: string): string {
  const essence = mimeType.replace(/\s*;.*/, "").toLowerCase();
  const extension = EXTENSIONS[essence] ?? /\/(?:x-)?([a-z0-9]{1,5})(?:\+|$)/.exec(essence)?.[1] ?? "bin";
  return `${field.replace(/\W+/g, "") || "file"}.${extension}`;
}

function headersOf({ name, filename, mimeType }: Part): string {
  const quote = (text: string): string => `"${text.replace(/["\\\r\n]/g, encodeURIComponent)}"`;
  const file = filename === undefined ? "" : `; filename=${quote(filename)}`;
  const type = mimeType === undefined ? "" : `Content-Type: ${mimeType}\r\n`;
  return `Content-Disposition: form-data; name=${quote(name)}${file}\r\n${type}`;
}

interface FileContent {
  bytes: Uint8Array;
  mimeType?: string;
  filename?: string;
}

const FILE_FORMS = 'Give text, or bytes as {"mime_type": "image/png", "base64": "…", "filename": "a.png"}.';

/** Reads `{mime_type, base64, filename?}`. Any other value is the file's text. */
function fileOf(argument: string, value: Json): FileContent {
  if (!isBinary(value)) return { bytes: Buffer.from(textOf(value)) };
  const base64 = value.base64.replace(/\s/g, "");
  // Buffer skips what it cannot decode, which would send other bytes than the caller meant.
  if (!/^[\w+/-]*={0,2}$/.test(base64) || base64.replace(/=+$/, "").length % 4 === 1) {
    throw badArgument(argument, "holds text that is not base64", FILE_FORMS);
  }
  if (!HEADER_VALUE.test(value.mime_type)) {
    throw badArgument(argument, "has a mime_type that is not a media type", FILE_FORMS);
  }
  const { filename } = value as { filename?: Json };
  return {
    bytes: Buffer.from(base64, "base64"),
    mimeType: value.mime_type || undefined,
    filename: typeof filename === "string" ? filename : undefined,
  };
}

/** A declared type such as `image/*` or `image/png, image/gif` is a choice, and cannot be sent as it is. */
const isOneMediaType = (declared: string | undefined): declared is string =>
  declared !== undefined && !/[*,]/.test(declared);

export const badArgument = (argument: string, problem: string, fix: string): GrammarError =>
  new GrammarError("bad_arguments", `The argument ${quoted(argument)} ${problem}.`, fix, { argument });
