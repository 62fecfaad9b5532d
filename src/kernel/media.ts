import type { GrammarError } from "./errors.js";
import { ANY_SHAPE, isJsonObject, type Json, type JsonLimits, tryParseJson } from "./json.js";
import { parseInTurns } from "./large-json.js";
import { decodeAs } from "./unicode.js";

/** How bytes travel in a result or an argument. */
export type Binary = { mime_type: string; base64: string };

export function isBinary(value: Json | undefined): value is Binary {
  return isJsonObject(value) && typeof value.mime_type === "string" && typeof value.base64 === "string";
}

/** The statuses with which a `Response` may not be given a body. */
export const BODILESS = [204, 205, 304];

const JSON_TYPE = /[/+]json$/;
const BINARY_TYPE = /^(?:image|audio|video|font)\/|^application\/(?:octet-stream|pdf|zip|gzip|x-tar)$/;

const mimeTypeOf = (contentType: string): string => contentType.split(";")[0]?.trim().toLowerCase() ?? "";

/** Whether a result of this type is always a file, even if its bytes could be text. */
export const isBinaryType = (contentType: string): boolean => BINARY_TYPE.test(mimeTypeOf(contentType));

/** Bytes as text, and whether that is or may be JSON, or else as a file. */
function contentOf(
  bytes: Uint8Array,
  contentType = "",
): { content: string | Binary; json?: "declared" | "likely" } {
  if (bytes.length === 0) return { content: "" };
  const mimeType = mimeTypeOf(contentType);
  const charset = /charset="?([\w-]+)/i.exec(contentType)?.[1];
  const content = BINARY_TYPE.test(mimeType) ? undefined : decodeText(bytes, charset);
  if (content === undefined) {
    const base64 = Buffer.from(bytes).toString("base64");
    return { content: { mime_type: mimeType || "application/octet-stream", base64 } };
  }
  // Many servers, and all programs, send JSON without saying so.
  return {
    content,
    json: JSON_TYPE.test(mimeType) ? "declared" : /^\s*[[{]/.test(content) ? "likely" : undefined,
  };
}

/** Bytes as a result: parsed where they are JSON, else text, else base64. */
export async function resultOfBytes(
  bytes: Uint8Array,
  contentType: string | undefined,
  limits: JsonLimits,
): Promise<Json> {
  const { content, json } = contentOf(bytes, contentType);
  try {
    return json ? await parseInTurns(String(content), limits, { keepText: true }) : content;
  } catch (error) {
    // A log full of brackets can look like JSON that is nested too deep.
    if (json === "likely" || error instanceof SyntaxError) return content;
    throw (error as GrammarError).withDetails({ ran: true });
  }
}

/** The same for the body of a request that this server has built. */
export function previewOfBytes(bytes: Uint8Array, contentType: string | undefined): Json {
  const { content, json } = contentOf(bytes, contentType);
  const parsed = json && tryParseJson(String(content), ANY_SHAPE);
  return parsed === undefined ? content : parsed;
}

function decodeText(bytes: Uint8Array, charset = "utf-8"): string | undefined {
  try {
    return decodeAs(charset, bytes, { fatal: true });
  } catch {
    return charset === "utf-8" ? undefined : decodeText(bytes);
  }
}
