import {
  isJSONRPCErrorResponse,
  isJSONRPCResultResponse,
  type JSONRPCMessage,
  specTypeSchemas,
} from "@modelcontextprotocol/client";
import { randomHex } from "../../kernel/hash.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../kernel/json.js";

/** The JSON-RPC code under which a request is failed here when its answer breaks JSON-RPC. */
export const MALFORMED_ANSWER = -32_991;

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
function knownBlock(block: Json): Json {
  const checked = specTypeSchemas.ContentBlock["~standard"].validate(block);
  return checked.issues ? { type: "text", text: stringifyJson(block) } : (checked.value as Json);
}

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

/**
 * The SDK passes over an answer that breaks JSON-RPC, and the call would fail without it or wait for its timeout. One
 * that only has nulls or members to spare is mended. Any other becomes an error that holds it.
 */
export function withValidEnvelope(message: Json): Json {
  if (Array.isArray(message)) return message.map(withValidEnvelope);
  if (!isJsonObject(message) || message.jsonrpc !== "2.0") return message;
  const { jsonrpc, id, method, result, error } = present(message);
  if (method !== undefined || id === undefined) return message;
  const mended = {
    jsonrpc,
    id,
    ...(result !== undefined && { result: withoutNullMeta(result) }),
    ...(error !== undefined && { error }),
  };
  if (isJSONRPCResultResponse(mended) || isJSONRPCErrorResponse(mended)) return mended;
  return { jsonrpc, id, error: { code: MALFORMED_ANSWER, message: "It is not JSON-RPC.", data: message } };
}

function withoutNullMeta(result: Json): Json {
  if (!isJsonObject(result) || result._meta !== null) return result;
  const { _meta, ...fields } = result;
  return fields;
}

// The SDK's HTTP transports use the native JSON functions, so long integers pass through them as marked strings.

const MARK = `integer-${randomHex(8)}:`;
const MARKED_IN_TEXT = new RegExp(`"${MARK}(-?\\d+)"`, "g");

function mapLeaves(
  value: Json | undefined,
  change: (leaf: Json | undefined) => Json | undefined,
): Json | undefined {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, change) as Json);
  if (!isJsonObject(value)) return change(value);
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, mapLeaves(item, change)]));
}

export const marked = <T>(message: T): T =>
  mapLeaves(message as Json, (leaf) => (typeof leaf === "bigint" ? `${MARK}${leaf}` : leaf)) as T;

export const unmarked = <T>(message: T): T =>
  mapLeaves(message as Json, (leaf) =>
    typeof leaf === "string" && leaf.startsWith(MARK) ? BigInt(leaf.slice(MARK.length)) : leaf,
  ) as T;

export const unmarkedText = (text: string): string => text.replace(MARKED_IN_TEXT, "$1");
