import { readFile, stat } from "node:fs/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { GrammarError, messageOf, quoted } from "../core/errors.js";
import type { SendRequest } from "../core/host.js";
import { DEFAULT_LIMITS, overLimit } from "../core/limits.js";
import type { Conversion, ConvertOptions } from "../importers/openapi/convert.js";
import { createSendRequest } from "../node/outbound.js";
import { HEADER_NAME, HEADER_VALUE } from "../syntax/placement.js";

export interface ImportOptions extends Omit<ConvertOptions, "read"> {
  /** Each is `Name: value`, and is sent only to the description's own origin. */
  headers?: string[];
  /** The limit `description_bytes`, for one description with all the files that it refers to. */
  maxBytes?: number;
}

const MOST_READS_AT_ONCE = 8;
const MOST_REDIRECTS = 5;
const FETCH_TIMEOUT_MS = 60_000;

/** Converts each description, given as a path or an http(s) URL. */
export async function importOpenApi(locations: string[], options: ImportOptions): Promise<Conversion[]> {
  const { convertOpenApi } = await import("../importers/openapi/convert.js");
  const { maxBytes = DEFAULT_LIMITS.description_bytes } = options;
  const headers = Object.fromEntries((options.headers ?? []).map(parseHeader));
  const { send, close } = createSendRequest({ maxBytes, limit: "description_bytes", allowPrivate: false });
  try {
    const conversions: Conversion[] = [];
    for (const location of locations.map(urlOf)) {
      const reader = new DescriptionReader(location, headers, maxBytes, send);
      conversions.push(
        await convertOpenApi(await reader.open(), { ...options, read: (url) => reader.read(url) }),
      );
      reader.checkSize();
    }
    return conversions;
  } finally {
    await close();
  }
}

function urlOf(location: string): URL {
  if (!/^(?:https?|file):\/\//i.test(location)) return pathToFileURL(location);
  if (URL.canParse(location)) return new URL(location);
  throw new GrammarError("bad_request", `${quoted(location)} is not a valid URL.`, "Check the address.");
}

function parseHeader(header: string): [string, string] {
  const [, name = "", value = ""] = /^([^:]*):(.*)$/s.exec(header)?.map((part) => part.trim()) ?? [];
  if (HEADER_NAME.test(name) && HEADER_VALUE.test(value)) return [name.toLowerCase(), value];
  // The text is not repeated, since it usually holds a key.
  throw new GrammarError(
    "bad_request",
    "A --header is not a name and a value.",
    "Write it as 'Name: value'.",
  );
}

/** Reads one description's files, a few at a time and within one budget of bytes. */
class DescriptionReader {
  private bytesRead = 0;
  private readsStarted = 0;
  private readonly lanes: Promise<unknown>[] = [];
  private main?: { url: URL; bytes: Uint8Array };

  constructor(
    private readonly location: URL,
    private readonly headers: Record<string, string>,
    private readonly maxBytes: number,
    private readonly send: SendRequest,
  ) {}

  /** Reads the main file, and gives its address after redirects, which its references are relative to. */
  async open(): Promise<URL> {
    this.main = await this.load(this.location);
    return this.main.url;
  }

  async read(url: URL): Promise<Uint8Array> {
    if (url.href === this.main?.url.href) return this.main.bytes;
    const lane = this.readsStarted++ % MOST_READS_AT_ONCE;
    const loading = Promise.allSettled([this.lanes[lane]]).then(() => this.load(url));
    this.lanes[lane] = loading;
    return (await loading).bytes;
  }

  checkSize(moreBytes = 0): void {
    this.bytesRead += moreBytes;
    if (this.bytesRead > this.maxBytes)
      throw overLimit("The description", "description_bytes", this.maxBytes);
  }

  private async load(url: URL): Promise<{ url: URL; bytes: Uint8Array }> {
    this.checkSize();
    return url.protocol === "file:"
      ? { url, bytes: await this.loadFile(fileURLToPath(url)) }
      : this.fetch(url);
  }

  private async loadFile(path: string): Promise<Uint8Array> {
    const unreadable = (problem: string): never => {
      throw new GrammarError(
        "bad_request",
        `${quoted(path, 300)} ${problem}.`,
        "Give the path or URL of the description's main JSON or YAML file.",
      );
    };
    const explain = (error: NodeJS.ErrnoException): never =>
      unreadable(
        error.code === "ENOENT" ? "does not exist" : `cannot be read (${error.code ?? messageOf(error)})`,
      );
    const stats = await stat(path).catch(explain);
    if (!stats.isFile()) unreadable(stats.isDirectory() ? "is a folder" : "is not a regular file");
    this.checkSize(stats.size);
    return readFile(path).catch(explain);
  }

  private async fetch(url: URL, redirects = 0): Promise<{ url: URL; bytes: Uint8Array }> {
    const isOwn = url.origin === this.location.origin;
    const address = `${url.origin}${url.pathname}`;
    const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
    // The user chose the first host. Any other was chosen by the description, so it must be a public one.
    const callerChosen = url.hostname !== this.location.hostname;
    const { status, headers, body } = await this.send({
      method: "GET",
      url,
      headers: isOwn ? this.headers : {},
      signal,
      callerChosen,
      repeatable: true,
    }).catch((error) => {
      throw signal.aborted
        ? new GrammarError(
            "timeout",
            `${address} did not answer in time.`,
            "Try again, or download the file and import that.",
          )
        : error;
    });
    const next =
      status >= 300 && status < 400 && headers.location && URL.canParse(headers.location, url.href)
        ? new URL(headers.location, url)
        : undefined;
    if (next && /^https?:$/.test(next.protocol) && redirects < MOST_REDIRECTS)
      return this.fetch(next, redirects + 1);
    if (status < 200 || status >= 300) {
      const fix =
        status === 401 || status === 403
          ? "Send its credential with --header 'Authorization: Bearer …'."
          : "Check the address, or download the file and import that.";
      throw new GrammarError("upstream_error", `${address} answered with status ${status}.`, fix);
    }
    this.checkSize(body.length);
    return { url, bytes: body };
  }
}
