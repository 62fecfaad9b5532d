import { type Json, textOf } from "../../../kernel/json.js";
import { isBinary } from "../../../kernel/media.js";
import { HEADER_VALUE } from "../../../kernel/syntax/placement.js";
import { badArgument } from "./refusal.js";

export interface FileContent {
  bytes: Uint8Array;
  mimeType?: string;
  filename?: string;
}

const FILE_FORMS = 'Give text, or bytes as {"mime_type": "image/png", "base64": "…", "filename": "a.png"}.';

/** Reads `{mime_type, base64, filename?}`. Any other value is the file's text. */
export function fileOf(argument: string, value: Json): FileContent {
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
export const isOneMediaType = (declared: string | undefined): declared is string =>
  declared !== undefined && !/[*,]/.test(declared);
