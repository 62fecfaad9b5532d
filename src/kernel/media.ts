import type { GrammarError } from "./errors.js";
import { isJsonObject, type Json, tryParseJson } from "./json.js";
import { decodeAs } from "./unicode.js";

/** How bytes travel in a result or an argument. */
export type Binary = { mime_type: string; base64: string };

export function isBinary(value: Json | undefined): value is Binary {
  return isJsonObject(value) && typeof value.mime_type === "string" && typeof value.base64 === "string";
}

const JSON_TYPE = /[/+]json$/;
const BINARY_TYPE = /^(?:image|audio|video|font)\/|^application\/(?:octet-stream|pdf|zip|gzip|x-tar)$/;

/** Bytes as a result: parsed where they are JSON, else text, else base64. */
export function resultOfBytes(bytes: Uint8Array, contentType: string | undefined, maxDepth: number): Json {
  if (bytes.length === 0) return "";
  const mimeType = contentType?.split(";")[0]?.trim().toLowerCase() ?? "";
  const charset = /charset="?([\w-]+)/i.exec(contentType ?? "")?.[1];
  const text = BINARY_TYPE.test(mimeType) ? undefined : decodeText(bytes, charset);
  if (text === undefined) {
    return {
      mime_type: mimeType || "application/octet-stream",
      base64: Buffer.from(bytes).toString("base64"),
    };
  }
  const isDeclaredJson = JSON_TYPE.test(mimeType);
  try {
    // Many servers, and all programs, send JSON without saying so.
    const parsed = isDeclaredJson || /^\s*[[{]/.test(text) ? tryParseJson(text, maxDepth) : undefined;
    return parsed === undefined ? text : parsed;
  } catch (error) {
    // A log full of brackets can look like JSON that is nested too deep.
    if (!isDeclaredJson) return text;
    throw (error as GrammarError).withDetails({ ran: true });
  }
}

function decodeText(bytes: Uint8Array, charset = "utf-8"): string | undefined {
  try {
    return decodeAs(charset, bytes, { fatal: true });
  } catch {
    return charset === "utf-8" ? undefined : decodeText(bytes);
  }
}
