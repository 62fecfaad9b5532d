import { isJsonObject, type Json, type JsonObject } from "../../kernel/json.js";
import type { Secrets } from "../../kernel/vault/secrets.js";

/** Redacts the bytes of a content block or a resource. Redacted as text, their base64 would no longer decode. */
export function withBytesRedacted(part: JsonObject, secrets: Secrets): JsonObject {
  const redact = (base64: string): Json | undefined =>
    (secrets.redact({ mime_type: "application/octet-stream", base64 }) as JsonObject).base64;
  const { data, blob, resource } = part;
  if (typeof data === "string") return { ...part, data: redact(data) };
  if (typeof blob === "string") return { ...part, blob: redact(blob) };
  return isJsonObject(resource) ? { ...part, resource: withBytesRedacted(resource, secrets) } : part;
}
