import { isIP } from "node:net";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import type { OpenStream, OutboundRequest, SendRequest, StreamedResponse } from "../../kernel/host/host.js";
import { canonicalName, createAddressPolicy, notPublic } from "../shared/outbound/addresses.js";
import { decompress, sizeCap } from "../shared/outbound/body.js";
import {
  CHECK_ADDRESS,
  cannotSend,
  DEFAULT_HEADERS,
  endpointOf,
  requestFailed,
} from "../shared/outbound/request.js";
import { LARGE_BYTES, LargeAnswers, withinMemory } from "./large-answers.js";
import type { Fetcher } from "./platform.js";

interface OutboundOptions {
  maxBytes: number;
  allowPrivate: boolean | string[];
  /** Under local workerd, whose own `fetch` reaches any address. Cloudflare's reaches only public ones. */
  publicNetwork?: Fetcher;
  isOwnName(hostname: string): boolean;
}

const CHECK_NAME = "Check the host's spelling.";
const CHECK_TLS = "Check whether this port speaks https://, with a public certificate for this name.";

export const TOO_MANY_REQUESTS = "Cloudflare allows one call only so many requests (50 on the free plan)";

type Cause = [cause: string, fix: string, ran: boolean];

// The runtime's errors have no codes, and their words can quote the address.
const CAUSES: [words: RegExp, ...Cause][] = [
  [
    /too many subrequests/i,
    TOO_MANY_REQUESTS,
    "Split the work over several calls, or ask the owner to move to the paid plan.",
    false,
  ],
  [/DNS lookup failed|failed to lookup|resolve/i, "the name was not found", CHECK_NAME, false],
  [/TLS handshake failed/, "the TLS handshake failed", CHECK_TLS, false],
  [/invalid HTTP response/, "the answer was not valid HTTP", CHECK_ADDRESS, true],
  // The runtime has the same words for both, so the request may have arrived.
  [/connection lost/, "the connection was refused or closed early", CHECK_ADDRESS, true],
];

/** Cloudflare's network answers in the place of a host that it could not connect to. */
const UNREACHED: Record<number, Cause> = {
  521: ["the connection was refused", CHECK_ADDRESS, false],
  523: ["the host could not be reached", CHECK_ADDRESS, false],
  525: ["the TLS handshake failed", CHECK_TLS, false],
  526: ["its certificate is not trusted", CHECK_TLS, false],
  530: ["the name was not found", CHECK_NAME, false],
};

/** The platform queues a request while six others await their headers, so none is queued here. */
export function createSendRequest(options: OutboundOptions): { send: SendRequest; stream: OpenStream } {
  const { publicNetwork, isOwnName } = options;
  const policy = createAddressPolicy(options.allowPrivate);
  const cap = sizeCap(options.maxBytes, "upstream_bytes");
  const large = new LargeAnswers();
  const refusePrivate = (host: string): GrammarError =>
    notPublic(host, publicNetwork ? undefined : "Use a public URL. Cloudflare reaches no other.");

  function networkFor({ url, callerChosen }: OutboundRequest): Fetcher {
    const target = endpointOf(url);
    const permits = callerChosen && policy(target);
    if (!permits) return globalThis;
    const name = canonicalName(target.hostname);
    if (isIP(name) ? !permits(name) : /(?:^|\.)localhost$/.test(name)) throw refusePrivate(url.host);
    if (isOwnName(name))
      throw new GrammarError(
        "forbidden",
        `${url.host} is this server.`,
        "Call the row that you want by its key.",
      );
    return publicNetwork ?? globalThis;
  }

  async function open(request: OutboundRequest, decoding: "automatic" | "manual"): Promise<StreamedResponse> {
    const { url, signal } = request;
    const explain = (error: unknown, isAnswering: boolean): unknown => {
      if (signal.aborted) return signal.reason;
      const words = messageOf(error);
      if (/^Network connection failed: connecting to \S+ is not allowed/.test(words))
        return refusePrivate(url.host);
      const [, cause = "the connection failed", fix = CHECK_ADDRESS, ran = true] =
        CAUSES.find(([known]) => known.test(words)) ?? [];
      return requestFailed(
        url.host,
        isAnswering ? "the connection was closed early" : cause,
        fix,
        ran || isAnswering,
      );
    };
    signal.throwIfAborted();
    const response = await networkFor(request)
      // The runtime forgets this option if it is given to the Request.
      .fetch(platformRequest(request), { encodeResponseBody: decoding })
      .catch((error: unknown) => Promise.reject(explain(error, false)));
    const { status, headers } = response;
    const unreached = headers.get("server") === "cloudflare" && UNREACHED[status];
    if (unreached) {
      await response.body?.cancel();
      throw requestFailed(url.host, ...unreached);
    }
    async function* body(): AsyncIterable<Uint8Array> {
      try {
        yield* response.body ?? [];
      } catch (error) {
        throw explain(error, true);
      }
    }
    // Set-Cookie is listed once for each cookie, and `get` joins them.
    const joined = Object.fromEntries([...headers.keys()].map((name) => [name, headers.get(name) ?? ""]));
    return { status, headers: joined, body: body() };
  }

  const send: SendRequest = async (request) => {
    const reading = large.open(request);
    try {
      // The runtime unpacks only some encodings, and fails on a false one as if the connection had.
      const { body, ...head } = await open(request, "manual");
      const chunks: Uint8Array[] = [];
      let size = 0;
      for await (const chunk of body) {
        size += chunk.length;
        if (size > cap.maxBytes) throw cap.exceeded();
        chunks.push(chunk);
        await reading.hold(size);
      }
      let turn = size > LARGE_BYTES ? reading.finish() : undefined;
      await turn;
      return await decompress({ ...head, body: Buffer.concat(chunks.splice(0)) }, request, cap, {
        smallBytes: LARGE_BYTES,
        run(work) {
          turn ??= reading.finish();
          return turn.then(work);
        },
      });
    } finally {
      reading.release();
    }
  };

  const stream: OpenStream = async (request) => {
    const headers = { ...request.headers, "accept-encoding": "identity" };
    const response = await open({ ...request, headers }, "automatic");
    return { ...response, body: withinMemory(response, large.open(request)) };
  };

  return { send, stream };
}

function platformRequest({ method, url, headers, body, signal }: OutboundRequest): Request {
  const unsendable = (what: string): GrammarError =>
    cannotSend(
      url.host,
      `a Worker cannot send ${what}`,
      "Change the row, or make the request by a command on a machine.",
    );
  if (body?.length && (method === "GET" || method === "HEAD")) throw unsendable(`a body with ${method}`);
  if (headers.host !== undefined && headers.host.toLowerCase() !== url.host)
    throw unsendable("a Host header that differs from the address");
  // Within a zone, Cloudflare takes this header for the visitor's address.
  const { "x-real-ip": _claimed, ...sent } = { ...DEFAULT_HEADERS, ...headers } as Record<string, string>;
  const init = {
    method,
    headers: sent,
    // Text would be given a content type.
    body: body?.length ? (typeof body === "string" ? Buffer.from(body) : body) : undefined,
    signal,
    redirect: "manual",
    cache: "no-store",
  } as const;
  try {
    return new Request(url, init);
  } catch (error) {
    throw /HTTP method/.test(messageOf(error))
      ? unsendable(`the method ${method}`)
      : cannotSend(url.host, "a header is not valid");
  }
}
