import { promisify } from "node:util";
import zlib from "node:zlib";
import { GrammarError } from "../../../kernel/errors.js";
import type { OutboundResponse } from "../../../kernel/host/host.js";
import { errorCode } from "../../../util/error-code.js";
import type { SizeCap } from "./exchange.js";

export const ACCEPTED_ENCODINGS = "gzip, deflate, br";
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

/** Undoes the content encoding. An answer in an unknown one is left as it came, with its header. */
export async function decompress(
  response: OutboundResponse,
  host: string,
  cap: SizeCap,
): Promise<OutboundResponse> {
  const { "content-encoding": encoding, "content-length": _compressedLength, ...headers } = response.headers;
  if (!encoding || response.body.length === 0) return response;
  const layers = encoding.toLowerCase().split(/\s*,\s*/);
  const decoders = layers.flatMap((name) => DECODERS.get(name) ?? []);
  if (decoders.length < layers.length || layers.length > MAX_LAYERS) return response;
  try {
    let { body } = response;
    for (const decode of decoders.reverse()) body = await decode(body, { maxOutputLength: cap.maxBytes });
    return { status: response.status, headers, body };
  } catch (error) {
    if (errorCode(error) === "ERR_BUFFER_TOO_LARGE") throw cap.exceeded();
    throw new GrammarError(
      "upstream_error",
      `The answer from ${host} is not the ${encoding} data that it claims to be.`,
      "The request was received, so check its effect before you call again.",
      { ran: true },
    );
  }
}
