import { GrammarError } from "../../../kernel/errors.js";
import type { Host } from "../../../kernel/host/host.js";
import { giveWay } from "../destination.js";
import { type Conversion, type ConvertOptions, convertOpenApi } from "./convert.js";
import { DescriptionReader } from "./reader.js";

/** Text has no address of its own. As a file, it resolves its servers the way that the command's files do. */
const TEXT_LOCATION = new URL("file:///description");
const USE_THE_COMMAND = "Import it with `grammar import openapi FILE --provider NAME`.";

/** Converts a description that was sent to the server, or that it fetches. It reads none of the server's files. */
export async function convertGiven(
  { text, url }: { text?: string; url?: string },
  options: Omit<ConvertOptions, "read">,
  { host, maxBytes, signal }: { host: Host; maxBytes: number; signal: AbortSignal },
): Promise<Conversion> {
  if ((text === undefined) === (url === undefined))
    throw new GrammarError(
      "bad_arguments",
      `The description is ${text === undefined ? "missing" : "given twice"}.`,
      "Give either its text or its URL.",
    );
  const tooLarge = (): GrammarError =>
    new GrammarError(
      "too_large",
      `The description is over the limit request_bytes (${maxBytes}).`,
      USE_THE_COMMAND,
      { limit: "request_bytes", maximum: maxBytes },
    );
  const reader = new DescriptionReader(url === undefined ? TEXT_LOCATION : new URL(url), {
    headers: {},
    maxBytes,
    tooLarge,
    send: (request) =>
      host
        .sendRequest({ ...request, signal: AbortSignal.any([request.signal, signal]) })
        .catch((error: unknown) => {
          throw error instanceof GrammarError && error.code === "too_large" ? tooLarge() : error;
        }),
    async loadFile(file, admit) {
      if (file.href !== TEXT_LOCATION.href)
        throw new Error("it is in another file, which only `grammar import openapi` can read");
      const bytes = new TextEncoder().encode(text);
      admit(bytes.length);
      return bytes;
    },
  });
  const conversion = await convertOpenApi(await reader.open(), {
    ...options,
    read: (address) => reader.read(address),
    parse: (bytes) => host.parseDocument(bytes, signal),
    onProgress: () => giveWay(signal),
  }).finally(() => signal.throwIfAborted());
  reader.checkSize();
  return conversion;
}
