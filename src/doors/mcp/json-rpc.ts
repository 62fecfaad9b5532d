import type { Failure } from "../../kernel/answer.js";
import { isJsonObject, type Json, type JsonObject } from "../../kernel/json.js";

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;

export type RequestId = string | number;

/** The id to answer, or null for anything but a request. */
export function requestIdOf(message: Json | undefined): RequestId | null {
  if (!isJsonObject(message) || message.method === undefined) return null;
  return typeof message.id === "string" || typeof message.id === "number" ? message.id : null;
}

/** Many clients show only an error's message, so it carries the next step too. */
export const messageWithFix = ({ message, fix }: Failure): string => `${message} ${fix}`;

export function errorResponse(id: RequestId | null, code: number, failure: Failure): JsonObject {
  return { jsonrpc: "2.0", id, error: { code, message: messageWithFix(failure), data: failure } };
}
