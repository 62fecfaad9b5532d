import { promisify } from "node:util";
import zlib from "node:zlib";
import { errorCode, GrammarError } from "../../../kernel/errors.js";
import type { OutboundRequest, OutboundResponse } from "../../../kernel/host/host.js";
import { type LimitName, overLimit } from "../../../kernel/limits.js";
import { Semaphore } from "../../../util/concurrency.js";

export interface SizeCap {
  maxBytes: number;
  exceeded(): GrammarError;
}

export const sizeCap = (maxBytes: number, limit: LimitName): SizeCap => ({
  maxBytes,
  exceeded: () => overLimit("The upstream's answer", limit, maxBytes).withDetails({ ran: true }),
});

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

/** A few bytes can unpack to the whole limit, so answers that pass `smallBytes` take turns. */
interface LargeTurns {
  smallBytes: number;
  run(work: () => Promise<Buffer>): Promise<Buffer>;
}

const largeAnswers = new Semaphore(1);

const oneAtATime = (signal: AbortSignal): LargeTurns => ({
  smallBytes: 2 * 1024 * 1024,
  run: (work) => largeAnswers.run(signal, work),
});

const isTooLarge = (error: unknown): boolean => errorCode(error) === "ERR_BUFFER_TOO_LARGE";

function unpack(decode: Decoder, bytes: Uint8Array, maxBytes: number, large: LargeTurns): Promise<Buffer> {
  return decode(bytes, { maxOutputLength: Math.min(large.smallBytes, maxBytes) }).catch((error: unknown) => {
    if (!isTooLarge(error) || maxBytes <= large.smallBytes) throw error;
    return large.run(() => decode(bytes, { maxOutputLength: maxBytes }));
  });
}

/** Undoes the content encoding. An answer in an unknown one is left as it came, with its header. */
export async function decompress(
  response: OutboundResponse,
  { url, signal }: OutboundRequest,
  cap: SizeCap,
  large = oneAtATime(signal),
): Promise<OutboundResponse> {
  const { "content-encoding": encoding, "content-length": _compressedLength, ...headers } = response.headers;
  if (!encoding || response.body.length === 0) return response;
  const layers = encoding.toLowerCase().split(/\s*,\s*/);
  const decoders = layers.flatMap((name) => DECODERS.get(name) ?? []);
  if (decoders.length < layers.length || layers.length > MAX_LAYERS) return response;
  try {
    let { body } = response;
    for (const decode of decoders.reverse()) body = await unpack(decode, body, cap.maxBytes, large);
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
