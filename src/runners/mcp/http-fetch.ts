import type { FetchLike } from "@modelcontextprotocol/client";
import { CookieJar } from "tough-cookie";
import { GrammarError } from "../../kernel/errors.js";
import { randomHex } from "../../kernel/hash.js";
import type { OpenStream, OutboundRequest, StreamedResponse } from "../../kernel/host/host.js";
import { ANY_SHAPE, isJsonObject, type Json, objectOr, tryParseJson } from "../../kernel/json.js";
import { BODILESS } from "../../kernel/media.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { type LineLimit, linesOf } from "../../util/lines.js";
import { refusedWith, requestErrorIn, SessionLost } from "./failures.js";
import { marked, unmarkedText, withValidEnvelope } from "./messages.js";
import type { Upstream } from "./upstream.js";

export interface HttpParts {
  upstream: Upstream;
  openStream: OpenStream;
  limit: LineLimit;
  /** Those of the latest call, whose tokens are the freshest. */
  secrets(): Secrets;
  /** The older transport names its session in the address that it posts to. */
  isSse: boolean;
  /** Resolves when the calls that have just been answered have ended. */
  answeredCallsEnded(): Promise<void>;
  onOverLimit(error: GrammarError): void;
  /** Told, by their ids, of a question that came on the response to a request. */
  onQuestion(question: unknown, request: unknown): void;
}

/** The SDK's `fetch` for one upstream: through the server's own proxy and certificate settings, with the row's credentials. */
export function upstreamFetch(parts: HttpParts): FetchLike {
  const { upstream, isSse } = parts;
  const openStream = keepingCookies(parts.openStream);
  return async (address, init = {}) => {
    const { method = "GET" } = init;
    const url = new URL(address);
    const headers = Object.fromEntries(new Headers(init.headers));
    const body = typeof init.body === "string" ? unmarkedText(init.body) : undefined;
    const signal = init.signal ?? new AbortController().signal;
    const secrets = parts.secrets();
    secrets.requireAllowedAt(url);
    const repeatable = !body?.includes('"method":"tools/call"');
    const request = (): OutboundRequest => ({
      method,
      url,
      headers: { ...traceHeaders(body), ...upstream.address(secrets).headers, ...headers },
      body,
      signal,
      repeatable,
      callEnded: () => parts.answeredCallsEnded(),
    });
    let response = await openStream(request());
    if (response.status === 401) {
      const refusal = await wholeText(response, parts.limit);
      if (!(await secrets.renew())) throw refusalOf(upstream, 401, refusal);
      response = await openStream(request());
    }

    const { status } = response;
    if (status === 200 && /^text\/event-stream/i.test(response.headers["content-type"] ?? ""))
      return new Response(eventsOf(response, body, parts), { status, headers: response.headers });
    const text = await wholeText(response, parts.limit);
    if (status >= 400 && (method === "POST" || (isSse && method === "GET"))) {
      const inSession = isSse ? method === "POST" : "mcp-session-id" in headers;
      if (inSession && (await isSessionLost({ ...parts, openStream }, request(), status, text)))
        throw new SessionLost("", { cause: refusalOf(upstream, status, text) });
      // Since 2026-07-28 a 400 can carry a JSON-RPC error, which the SDK reads.
      if (status !== 400 || !("mcp-method" in headers)) throw refusalOf(upstream, status, text);
    }
    return new Response(BODILESS.includes(status) ? null : textForSdk(text), {
      status,
      headers: response.headers,
    });
  };
}

/** Headers are joined by a comma and a space. In a value a comma has no space, and in a date no `name=` after it. */
const NEXT_COOKIE = /, (?=\s*[^\s;,=]+=)/;

/** A balancer may pin a session to one machine by a cookie. Each session has a jar of its own. */
export function keepingCookies(openStream: OpenStream): OpenStream {
  const jar = new CookieJar();
  return async (request) => {
    const { url, headers } = request;
    const cookie = [headers.cookie, await jar.getCookieString(url.href)].filter(Boolean).join("; ");
    const response = await openStream(cookie ? { ...request, headers: { ...headers, cookie } } : request);
    for (const given of response.headers["set-cookie"]?.split(NEXT_COOKIE) ?? [])
      await jar.setCookie(given, url.href, { ignoreError: true });
    return response;
  };
}

/**
 * The specification says 404 for a forgotten session, and many servers say 400. Both also refuse single calls, which
 * must not be sent twice. So a session counts as forgotten only if a ping in it is refused in the same way.
 */
async function isSessionLost(
  { openStream, limit }: HttpParts,
  refused: OutboundRequest,
  status: number,
  text: string,
): Promise<boolean> {
  if (status !== 404 && status !== 400) return false;
  const { id, code } = rpcErrorIn(text);
  const wasRead =
    requestErrorIn({ status, body: tryParseJson(text) }) && id === JSON.parse(String(refused.body)).id;
  if (wasRead && status === 400 && !/session/i.test(text)) return false;
  const done = new AbortController();
  try {
    const answer = await openStream({
      ...refused,
      body: JSON.stringify({ jsonrpc: "2.0", id: `ping-${randomHex(8)}`, method: "ping" }),
      signal: AbortSignal.any([refused.signal, done.signal]),
      repeatable: true,
    });
    return answer.status === status && rpcErrorIn(await wholeText(answer, limit)).code === code;
  } catch {
    // The refusal of the call says more than the failure of the ping.
    return false;
  } finally {
    done.abort();
  }
}

function rpcErrorIn(text: string): { id?: Json; code?: Json } {
  const message = tryParseJson(text);
  return isJsonObject(message) && isJsonObject(message.error)
    ? { id: message.id, code: message.error.code }
    : {};
}

/** Gateways and HTTP instrumentation look for a call's trace in the headers, and not in its `_meta`. */
function traceHeaders(body: string | undefined): Record<string, string> {
  if (!body?.includes('"traceparent"')) return {};
  const { traceparent, tracestate } = JSON.parse(body).params?._meta ?? {};
  return { ...(traceparent && { traceparent }), ...(tracestate && { tracestate }) };
}

export const refusalOf = ({ name }: Upstream, status: number, text: string): GrammarError =>
  refusedWith(name, status, tryParseJson(text) ?? text);

function textForSdk(text: string): string {
  const parsed = tryParseJson(text, ANY_SHAPE);
  return parsed === undefined ? text : JSON.stringify(withValidEnvelope(marked(parsed)));
}

async function wholeText({ body }: StreamedResponse, limit: LineLimit): Promise<string> {
  let text = "";
  for await (const line of linesOf(body, limit)) {
    text += text === "" ? line : `\n${line}`;
    if (text.length > limit.maxChars) throw limit.exceeded();
  }
  return text;
}

const idIn = (text: string): Json | undefined => objectOr(tryParseJson(text)).id;

function eventsOf(
  { body }: StreamedResponse,
  request: string | undefined,
  { limit, onOverLimit, onQuestion }: HttpParts,
): ReadableStream<Uint8Array> {
  const lines = linesOf(body, limit);
  const encoder = new TextEncoder();
  let eventChars = 0;
  return new ReadableStream({
    async pull(controller) {
      try {
        const { value: line, done } = await lines.next();
        if (done) return controller.close();
        eventChars = line.trim() === "" ? 0 : eventChars + line.length;
        if (eventChars > limit.maxChars) throw limit.exceeded();
        if (request && /^data:.*"method": ?"elicitation/.test(line))
          onQuestion(idIn(line.slice(5)), idIn(request));
        controller.enqueue(
          encoder.encode(`${line.startsWith("data:") ? `data:${textForSdk(line.slice(5))}` : line}\n`),
        );
      } catch (error) {
        if (error instanceof GrammarError && error.code === "too_large") onOverLimit(error);
        throw error;
      }
    },
    cancel: () => void lines.return(undefined).catch(() => {}),
  });
}
