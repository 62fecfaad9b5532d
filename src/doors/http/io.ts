import type { Context } from "hono";
import { type Failure, statusOfAnswer } from "../../kernel/answer.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from "../../kernel/json.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import type { RequestLoad } from "./load-limiter.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** Any answer can hold private data, and its address can hold a token. */
export const PRIVATE_HEADERS = {
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** The added header asks a proxy not to hold pieces back. */
export const STREAM_HEADERS = { ...PRIVATE_HEADERS, "x-accel-buffering": "no" };

export function respond(answer: ({ ok: true } & Record<string, unknown>) | Failure): Response {
  const status = statusOfAnswer(answer);
  const headers: Record<string, string> = { "content-type": "application/json", ...PRIVATE_HEADERS };
  if (status === 401) headers["www-authenticate"] = 'Bearer realm="grammar"';
  if ((status === 429 || status === 503) && typeof answer.retry_after === "number")
    headers["retry-after"] = String(answer.retry_after);
  return new Response(stringifyJson(answer), { status, headers });
}

/** Link checkers and browsers look ahead at links that nobody has chosen to open. That must run nothing. */
export function declineLookAhead({ req }: Context): Response | undefined {
  if (req.method === "HEAD") return new Response(null, { headers: PRIVATE_HEADERS });
  const isPrefetch = /prefetch|preview/i.test(req.header("sec-purpose") ?? req.header("purpose") ?? "");
  return isPrefetch ? new Response(null, { status: 503, headers: PRIVATE_HEADERS }) : undefined;
}

/** The request's JSON, with long integers intact, or undefined when it has no body. */
export async function readJson(
  context: Context,
  limits: Limits,
  load: RequestLoad,
): Promise<Json | undefined> {
  if (context.req.method === "GET" || context.req.method === "HEAD") return undefined;
  const bytes = await readBytes(context, limits, load).catch((error: unknown) => {
    throw error instanceof GrammarError ? error : cutShort(limits);
  });
  if (bytes.length === 0) return undefined;
  try {
    return parseJson(utf8.decode(bytes), limits.json_depth);
  } catch (error) {
    if (error instanceof GrammarError) throw error;
    // The parser's own words quote the text, which may hold a secret.
    const position = /position \d+/.exec(messageOf(error))?.[0];
    const message = `The request's body is not valid JSON in UTF-8${position ? `, at ${position}` : ""}.`;
    throw new GrammarError(
      "bad_request",
      message,
      'Send one JSON object, such as {"key":"ECHO","body":"hello"}.',
    );
  }
}

export function requireObject(body: Json | undefined): JsonObject {
  if (body === undefined || isJsonObject(body)) return body ?? {};
  throw new GrammarError(
    "bad_request",
    "The request's body is not a JSON object.",
    "Send an object with named fields.",
  );
}

/** A body past the limit is never read, so it is not counted. */
export function declaredBytes({ req }: Context, limits: Limits): number {
  const bytes = Number(req.header("content-length"));
  return bytes <= limits.request_bytes ? bytes : 0;
}

const cutShort = ({ request_seconds }: Limits): GrammarError =>
  new GrammarError(
    "cancelled",
    `The request's body broke off, or took longer than the limit request_seconds (${request_seconds}).`,
    "Send it again.",
  );

async function readBytes(
  { req }: Context,
  { request_bytes: maximum }: Limits,
  load: RequestLoad,
): Promise<Uint8Array> {
  const declared = req.header("content-length");
  if (Number(declared) > maximum) throw overLimit("The request's body", "request_bytes", maximum);
  if (declared !== undefined) return new Uint8Array(await req.arrayBuffer());
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of req.raw.body?.values({ preventCancel: true }) ?? []) {
      size += chunk.length;
      if (size > maximum) throw overLimit("The request's body", "request_bytes", maximum);
      load.grow(chunk.length);
      chunks.push(chunk);
    }
  } catch (error) {
    // Left unread, the rest would block the connection, which would then be cut under the caller's next request.
    req.raw.body?.pipeTo(new WritableStream()).catch(() => {});
    throw error;
  }
  return Buffer.concat(chunks);
}
