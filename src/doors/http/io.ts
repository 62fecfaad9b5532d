import type { Context } from "hono";
import { type Failure, statusOfAnswer } from "../../kernel/answer.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../kernel/json.js";
import { stringifyAnswer } from "../../kernel/large-json.js";

/** Any answer can hold private data, and its address can hold a token. */
export const PRIVATE_HEADERS = {
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** The added header asks a proxy not to hold pieces back. */
export const STREAM_HEADERS = { ...PRIVATE_HEADERS, "x-accel-buffering": "no" };

export const isStream = ({ headers }: Response): boolean => headers.has("x-accel-buffering");

/** A stream with this much unread is sent no more progress updates until its reader has caught up. */
export const STREAM_BACKLOG = { highWaterMark: 1024 * 1024, size: (piece: Uint8Array) => piece.length };

export const isBehind = (stream: ReadableStreamDefaultController<Uint8Array> | undefined): boolean =>
  (stream?.desiredSize ?? 0) < 0;

export function respond(answer: ({ ok: true } & Record<string, unknown>) | Failure): Response {
  const status = statusOfAnswer(answer);
  const headers: Record<string, string> = { "content-type": "application/json", ...PRIVATE_HEADERS };
  if (status === 401) headers["www-authenticate"] = 'Bearer realm="grammar"';
  if ((status === 429 || status === 503) && typeof answer.retry_after === "number")
    headers["retry-after"] = String(answer.retry_after);
  return new Response(stringifyAnswer(answer), { status, headers });
}

/** Link checkers and browsers look ahead at links that nobody has chosen to open. That must run nothing. */
export function declineLookAhead({ req }: Context): Response | undefined {
  if (req.method === "HEAD") return new Response(null, { headers: PRIVATE_HEADERS });
  const isPrefetch = /prefetch|preview/i.test(req.header("sec-purpose") ?? req.header("purpose") ?? "");
  return isPrefetch ? new Response(null, { status: 503, headers: PRIVATE_HEADERS }) : undefined;
}

export function requireObject(body: Json | undefined): JsonObject {
  if (body === undefined || isJsonObject(body)) return body ?? {};
  throw new GrammarError(
    "bad_request",
    "The request's body is not a JSON object.",
    "Send an object with named fields.",
  );
}
