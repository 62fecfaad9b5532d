import { isJsonObject, type Json } from "../../../kernel/json.js";

const VERSION_IN_META = "io.modelcontextprotocol/protocolVersion";

export const at = (value: Json | undefined, ...path: string[]): Json | undefined =>
  path.reduce((holder, name) => (isJsonObject(holder) ? holder[name] : undefined), value);

/** The headers that 2026-07-28 derives from a message. Undefined for a message of an earlier revision. */
export function modernHeaders(message: Json | undefined): Record<string, string> | undefined {
  const version = at(message, "params", "_meta", VERSION_IN_META);
  if (typeof version !== "string") return undefined;
  const name = at(message, "params", "name") ?? at(message, "params", "uri");
  return {
    "mcp-protocol-version": headerValue(version),
    "mcp-method": headerValue(String(at(message, "method"))),
    ...(typeof name === "string" && { "mcp-name": headerValue(name) }),
  };
}

function headerValue(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}
