import { readFileSync } from "node:fs";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { promisify } from "node:util";
import zlib from "node:zlib";
import { errorCode, GrammarError, messageOf } from "../../../kernel/errors.js";
import type {
  OpenStream,
  OutboundRequest,
  OutboundResponse,
  SendRequest,
} from "../../../kernel/host/host.js";
import { type LimitName, overLimit } from "../../../kernel/limits.js";
import { Semaphore } from "../../../util/concurrency.js";
import { createAddressPolicy, proxyFor } from "./addresses.js";
import { type Connection, ConnectionPool } from "./connections.js";
import { exchange, openStream, type Progress, type SizeCap } from "./exchange.js";
import { endpointOf, explainFailure, isDeadConnection, type Route } from "./route.js";

const DEFAULT_HEADERS = { "user-agent": "build-grammar", "accept-encoding": "gzip, deflate, br" };

interface OutboundOptions {
  maxBytes: number;
  /** The limit that `maxBytes` comes from, for the error to name. */
  limit?: LimitName;
  /** What a caller's URL may reach beside public addresses: everything, or hosts, host:port and CIDR ranges. */
  allowPrivate: boolean | string[];
  /** Where proxies and certificate authorities are read from. */
  env?: NodeJS.ProcessEnv;
}

export function createSendRequest(options: OutboundOptions): {
  send: SendRequest;
  stream: OpenStream;
  close(): Promise<void>;
} {
  const { maxBytes, limit = "upstream_bytes", allowPrivate, env = process.env } = options;
  const policy = createAddressPolicy(allowPrivate);
  const pool = new ConnectionPool(trustedAuthorities(env));
  const cap: SizeCap = {
    maxBytes,
    exceeded: () => overLimit("The upstream's answer", limit, maxBytes).withDetails({ ran: true }),
  };

  /** `use` hands the connection back to the pool when it has finished with it. */
  async function attempt<T>(
    request: OutboundRequest,
    use: (connection: Connection, route: Route, progress: Progress) => Promise<T>,
    isRetry = false,
  ): Promise<T> {
    request.signal.throwIfAborted();
    const target = endpointOf(request.url);
    const route: Route = {
      target,
      proxy: proxyFor(target, env),
      permits: request.callerChosen ? policy(target) : undefined,
    };
    const connection = (isRetry ? undefined : pool.takeIdle(route)) ?? (await pool.open(route));
    const progress: Progress = { sent: false, answering: false };
    try {
      return await use(connection, route, progress);
    } catch (error) {
      pool.discard(connection);
      request.signal.throwIfAborted();
      const wasStale = connection.reused && !progress.answering && isDeadConnection(error);
      if (wasStale && request.repeatable) return attempt(request, use, true);
      throw explainFailure(error, route, progress.sent || isRetry);
    }
  }

  const send: SendRequest = async (request) => {
    const whole = { ...request, headers: { ...DEFAULT_HEADERS, ...request.headers } };
    const response = await attempt(request, async (connection, route, progress) => {
      const answer = await exchange(connection.client, route, whole, cap, progress);
      pool.release(connection);
      return answer;
    });
    return decompress(response, request, cap);
  };

  const stream: OpenStream = (request) => {
    const whole = {
      ...request,
      headers: { ...DEFAULT_HEADERS, ...request.headers, "accept-encoding": "identity" },
    };
    return attempt(request, (connection, route, progress) =>
      openStream(connection.client, route, whole, progress, (isWhole) =>
        isWhole ? pool.release(connection) : pool.discard(connection),
      ),
    );
  };

  return { send, stream, close: () => pool.close() };
}

const CERTIFICATE_VARIABLES = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];

/** Node's own certificate authorities and the environment's. Parsing them is slow, so it waits for a use. */
export function trustedAuthorities(env: NodeJS.ProcessEnv): () => SecureContext {
  let context: SecureContext | undefined;
  return () => {
    if (context) return context;
    const extra = CERTIFICATE_VARIABLES.flatMap((variable) => readCertificates(variable, env[variable]));
    context = createSecureContext(extra.length > 0 ? { ca: [...rootCertificates, ...extra] } : {});
    return context;
  };
}

function readCertificates(variable: string, file: string | undefined): string[] {
  try {
    return file ? [readFileSync(file, "utf8")] : [];
  } catch (error) {
    // As in Node itself, a stale variable does not stop calls to hosts with public certificates.
    process.emitWarning(`Ignoring ${variable}: ${messageOf(error)}`);
    return [];
  }
}

const MAX_LAYERS = 3;

type Decoder = (bytes: Uint8Array, options: { maxOutputLength: number }) => Promise<Buffer>;

const gunzip: Decoder = promisify(zlib.gunzip);
const hasZlibHeader = ([first = 0]: Uint8Array): boolean => (first & 0x0f) === 8;

const DECODERS = new Map<string, Decoder>([
  ["gzip", gunzip],
  ["x-gzip", gunzip],
  ["br", promisify(zlib.brotliDecompress)],
  // Some servers leave out the zlib wrapper that the standard asks for.
  [
    "deflate",
    (bytes, options) => promisify(hasZlibHeader(bytes) ? zlib.inflate : zlib.inflateRaw)(bytes, options),
  ],
]);

/** A few bytes can unpack to the whole limit, so answers that pass this size are unpacked one at a time. */
const SMALL_BYTES = 2 * 1024 * 1024;
const largeAnswers = new Semaphore(1);

const isTooLarge = (error: unknown): boolean => errorCode(error) === "ERR_BUFFER_TOO_LARGE";

function unpack(decode: Decoder, bytes: Uint8Array, maxBytes: number, signal: AbortSignal): Promise<Buffer> {
  return decode(bytes, { maxOutputLength: Math.min(SMALL_BYTES, maxBytes) }).catch((error: unknown) => {
    if (!isTooLarge(error) || maxBytes <= SMALL_BYTES) throw error;
    return largeAnswers.run(signal, () => decode(bytes, { maxOutputLength: maxBytes }));
  });
}

/** Undoes the content encoding. An answer in an unknown one is left as it came, with its header. */
async function decompress(
  response: OutboundResponse,
  { url, signal }: OutboundRequest,
  cap: SizeCap,
): Promise<OutboundResponse> {
  const { "content-encoding": encoding, "content-length": _compressedLength, ...headers } = response.headers;
  if (!encoding || response.body.length === 0) return response;
  const layers = encoding.toLowerCase().split(/\s*,\s*/);
  const decoders = layers.flatMap((name) => DECODERS.get(name) ?? []);
  if (decoders.length < layers.length || layers.length > MAX_LAYERS) return response;
  try {
    let { body } = response;
    for (const decode of decoders.reverse()) body = await unpack(decode, body, cap.maxBytes, signal);
    return { status: response.status, headers, body };
  } catch (error) {
    signal.throwIfAborted();
    if (isTooLarge(error)) throw cap.exceeded();
    throw new GrammarError(
      "upstream_error",
      `The answer from ${url.host} is not the ${encoding} data that it claims to be.`,
      "The request was received, so check its effect before you call again.",
      { ran: true },
    );
  }
}
