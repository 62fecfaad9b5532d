import { randomHex } from "../../../kernel/hash.js";
import { type Json, stringifyJson, textOf } from "../../../kernel/json.js";
import { isBinary } from "../../../kernel/media.js";
import { bodyKindOf, type Placement } from "../../../kernel/syntax/placement.js";
import { fileOf, isOneMediaType } from "./file.js";
import { styledPairs } from "./styles.js";

interface Part {
  name: string;
  content: Uint8Array | string;
  mimeType?: string;
  filename?: string;
}

/** FormData would do, but it is asynchronous, rewrites new lines and cannot give a text part a type. */
export function encodeMultipart(fields: [Placement, Json][]): { boundary: string; bytes: Uint8Array } {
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
