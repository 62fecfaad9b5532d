import { GrammarError } from "../../../kernel/errors.js";
import type { Host, SendRequest } from "../../../kernel/host/host.js";
import { parseStored } from "../../../kernel/json.js";
import type { RowDraft } from "../../../kernel/row.js";
import { HEADER_NAME, HEADER_VALUE } from "../../../kernel/syntax/placement.js";
import { pacer } from "../../../util/time.js";
import { isUrl } from "../../../util/url.js";
import type { Conversion, ConvertOptions } from "./convert.js";

const MOST_READS_AT_ONCE = 8;
const MOST_REDIRECTS = 5;
const FETCH_TIMEOUT_MS = 60_000;

interface ReaderOptions {
  /** Sent only to the description's own origin. */
  headers: Record<string, string>;
  maxBytes: number;
  tooLarge(): GrammarError;
  send: SendRequest;
  /** Reads a `file:` address. `admit` is told its size first, and throws if that is too much. */
  loadFile(url: URL, admit: (bytes: number) => void): Promise<Uint8Array>;
}

/** Reads one description's files, a few at a time and within one budget of bytes. */
export class DescriptionReader {
  private bytesRead = 0;
  /** What had been read when the first optional file was asked for. */
  private bytesNeeded?: number;
  private readsStarted = 0;
  private readonly queues: Promise<unknown>[] = [];
  private main?: { url: URL; bytes: Uint8Array };

  constructor(
    private readonly location: URL,
    private readonly options: ReaderOptions,
  ) {}

  /** Reads the main file, and gives its address after redirects, which its references are relative to. */
  async open(): Promise<URL> {
    this.main = await this.load(this.location);
    return this.main.url;
  }

  async read(url: URL, isOptional?: boolean): Promise<Uint8Array> {
    if (url.href === this.main?.url.href) return this.main.bytes;
    if (isOptional) {
      this.bytesNeeded ??= this.bytesRead;
      // A result's type is not worth waiting for a host that may never answer.
      if (url.host !== this.main?.url.host) throw new Error("it is on another host");
    }
    const queue = this.readsStarted++ % MOST_READS_AT_ONCE;
    const loading = Promise.allSettled([this.queues[queue]]).then(() => this.load(url));
    this.queues[queue] = loading;
    return (await loading).bytes;
  }

  /** A conversion goes on past a file that it cannot read, so this is asked once it has ended. */
  checkNeededFit(): void {
    if ((this.bytesNeeded ?? this.bytesRead) > this.options.maxBytes) throw this.options.tooLarge();
  }

  private checkSize(moreBytes = 0): void {
    this.bytesRead += moreBytes;
    if (this.bytesRead > this.options.maxBytes) throw this.options.tooLarge();
  }

  private async load(url: URL): Promise<{ url: URL; bytes: Uint8Array }> {
    this.checkSize();
    return url.protocol === "file:"
      ? { url, bytes: await this.options.loadFile(url, (bytes) => this.checkSize(bytes)) }
      : this.fetch(url);
  }

  private async fetch(url: URL, redirects = 0): Promise<{ url: URL; bytes: Uint8Array }> {
    const isOwn = url.origin === this.location.origin;
    const address = `${url.origin}${url.pathname}`;
    const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
    // The user chose the first host. Any other was chosen by the description, so it must be a public one.
    const callerChosen = url.hostname !== this.location.hostname;
    const { status, headers, body } = await this.options
      .send({
        method: "GET",
        url,
        headers: isOwn ? this.options.headers : {},
        signal,
        callerChosen,
        repeatable: true,
      })
      .catch((error) => {
        throw signal.aborted
          ? new GrammarError(
              "timeout",
              `${address} did not answer in time.`,
              "Try again, or download the file and import that.",
            )
          : error;
      });
    const next =
      status >= 300 && status < 400 && headers.location && isUrl(headers.location, url.href)
        ? new URL(headers.location, url)
        : undefined;
    if (next && /^https?:$/.test(next.protocol) && redirects < MOST_REDIRECTS)
      return this.fetch(next, redirects + 1);
    if (status < 200 || status >= 300) {
      const fix =
        status === 401 || status === 403
          ? "Download the file and import that, or give `grammar import openapi` its credential with --header 'Authorization: Bearer …'."
          : "Check the address, or download the file and import that.";
      throw new GrammarError("upstream_error", `${address} answered with status ${status}.`, fix);
    }
    this.checkSize(body.length);
    return { url, bytes: body };
  }
}

export function parseHeaders(lines: string[] = []): Record<string, string> {
  const pairOf = (line: string): [string, string] => {
    const [, name = "", value = ""] = /^([^:]*):(.*)$/s.exec(line)?.map((part) => part.trim()) ?? [];
    if (HEADER_NAME.test(name) && HEADER_VALUE.test(value)) return [name.toLowerCase(), value];
    // The error does not quote the header, since it usually holds a secret.
    throw new GrammarError(
      "bad_request",
      "A header is not a name and a value.",
      "Write it as 'Name: value'.",
      {
        argument: "headers",
      },
    );
  };
  return Object.fromEntries(lines.map(pairOf));
}

/** Pasted text has no address. It gets a `file:` one, so that its server URLs resolve as a local file's do. */
const TEXT_LOCATION = new URL("file:///description");
const USE_THE_COMMAND = "Import it with `grammar import openapi FILE --provider NAME`.";

/** Converts a description that was sent to the server, or that it fetches. It reads none of the server's files. */
export async function convertOnServer(
  { text, url, headers }: { text?: string; url?: string; headers?: string[] },
  options: Omit<ConvertOptions, "read" | "limit" | "onProgress">,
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
    headers: parseHeaders(headers),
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
  const location = (await reader.open()).href;
  const converted = await host.convertDescription({ location, options }, reader.read.bind(reader), signal);
  reader.checkNeededFit();
  const pace = pacer();
  const rows: RowDraft[] = [];
  for (const row of converted.rows) {
    rows.push(parseStored<RowDraft>(row));
    await pace();
  }
  return { ...parseStored<Omit<Conversion, "rows">>(converted.rest), rows };
}
