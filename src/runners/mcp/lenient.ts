import { isSpecType, type JSONRPCMessage } from "@modelcontextprotocol/client";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../core/json.js";

const present = (object: JsonObject): JsonObject =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null));

/** A block's own fields, and those of its `annotations` and `resource`. What `_meta` holds is the tool's data. */
function presentInBlock(block: Json): Json {
  if (!isJsonObject(block)) return block;
  const fields = present(block);
  for (const name of ["annotations", "resource"]) {
    const part = fields[name];
    if (isJsonObject(part)) fields[name] = present(part);
  }
  return fields;
}

/** A block of a kind or shape that the specification lacks is passed on as its JSON. */
const knownBlock = (block: Json): Json =>
  isSpecType.ContentBlock(block) ? block : { type: "text", text: stringifyJson(block) };

/**
 * The SDK would refuse the whole result of a call that has run for one null or one odd block. Some servers write
 * null for a field that a result lacks. Results of 2026-07-28, which have a `resultType`, can mean their nulls.
 */
export function withReadableResult(message: JSONRPCMessage): JSONRPCMessage {
  const { result } = message as JsonObject;
  if (!isJsonObject(result)) return message;
  const fields = "resultType" in result ? { ...result } : present(result);
  if (Array.isArray(fields.content)) fields.content = fields.content.map(presentInBlock).map(knownBlock);
  return { ...message, result: fields } as JSONRPCMessage;
}
