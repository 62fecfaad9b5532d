import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import { isUrl } from "../util/url.js";

interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

interface Incoming {
  status: number;
  headers: [string, string][];
  body: Readable;
}

export type Send = (url: string, request: Outgoing) => Promise<Incoming>;

export interface Connection {
  /** The server's address, with no slash at the end. */
  url: string;
  /** The credential. */
  headers: Record<string, string>;
  /** What to do when the server refuses that credential. */
  ifRefused: string;
  /** What to do when no server is there, if GRAMMAR_URL did not give the address. */
  ifAbsent?: string;
  /** No server was running, so the command opened the data folder itself. */
  isInProcess?: boolean;
  send: Send;
  close(): Promise<void>;
}

/** A server's address with no slash at the end, or undefined if the text is not one. */
export const serverUrl = (text: string): string | undefined =>
  /^https?:\/\/[^?#@]+$/i.test(text) && isUrl(text) ? new URL(text).href.replace(/\/+$/, "") : undefined;

const PROBE_AFTER_MS = 30_000;

/** Unlike `fetch`, this loads quickly, waits as long as a call takes, and takes no credential through a redirect. */
export const sendOverHttp: Send = async (url, { body, ...options }) => {
  const { request } = await (url.startsWith("https:") ? import("node:https") : import("node:http"));
  const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
  // An event stream answers "keep-alive" regardless, and a server refuses what follows "close" on one socket.
  const agent = options.headers.connection === "close" ? false : undefined;
  return new Promise((resolve, reject) => {
    request(url, { ...options, agent, headers: { ...options.headers, ...length } }, (response) =>
      resolve({
        status: response.statusCode ?? 502,
        headers: Object.entries(response.headers).map(([name, value]) => [name, String(value)]),
        body: response,
      }),
    )
      // A server that forgot the connection while this computer slept would otherwise be awaited for ever.
      .on("socket", (socket) => socket.setKeepAlive(true, PROBE_AFTER_MS))
      .on("error", reject)
      .end(body);
  });
};

/** Sends to a server that runs in this process. */
export const sendInProcess =
  (fetch: (request: Request) => Response | Promise<Response>): Send =>
  async (url, request) => {
    const { status, headers, body } = await fetch(new Request(url, request));
    return {
      status,
      headers: [...headers],
      body: body ? Readable.fromWeb(body as ReadableStream) : Readable.from([]),
    };
  };

export const asFetch =
  (send: Send) =>
  async (request: Request): Promise<Response> => {
    const { status, headers, body } = await send(request.url, {
      method: request.method,
      headers: Object.fromEntries(request.headers),
      body: request.body ? await request.text() : undefined,
      signal: request.signal,
    });
    const isEmpty = [204, 205, 304].includes(status);
    if (isEmpty) body.resume();
    return new Response(isEmpty ? null : body, { status, headers });
  };
