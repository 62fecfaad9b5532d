import { readFile, stat } from "node:fs/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { createSendRequest } from "../../../hosts/node/outbound.js";
import { GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import { DEFAULT_LIMITS, overLimit } from "../../../kernel/limits.js";
import { HEADER_NAME, HEADER_VALUE } from "../../../kernel/syntax/placement.js";
import type { Conversion, ConvertOptions } from "../openapi/convert.js";
import { DescriptionReader } from "../openapi/reader.js";

export interface ImportOptions extends Omit<ConvertOptions, "read"> {
  /** Each is `Name: value`, and is sent only to the description's own origin. */
  headers?: string[];
  /** The limit `description_bytes`, for one description with all the files that it refers to. */
  maxBytes?: number;
}

/** Converts each description, given as a path or an http(s) URL. */
export async function importOpenApi(locations: string[], options: ImportOptions): Promise<Conversion[]> {
  const { convertOpenApi } = await import("../openapi/convert.js");
  const { maxBytes = DEFAULT_LIMITS.description_bytes } = options;
  const headers = Object.fromEntries((options.headers ?? []).map(parseHeader));
  const { send, close } = createSendRequest({ maxBytes, limit: "description_bytes", allowPrivate: false });
  const tooLarge = (): GrammarError => overLimit("The description", "description_bytes", maxBytes);
  try {
    const conversions: Conversion[] = [];
    for (const location of locations.map(urlOf)) {
      const reader = new DescriptionReader(location, { headers, maxBytes, send, loadFile, tooLarge });
      const conversion = await convertOpenApi(await reader.open(), {
        ...options,
        read: (url) => reader.read(url),
      });
      reader.checkSize();
      const needsHeaders = location.protocol !== "file:" && Object.keys(headers).length > 0;
      conversions.push({ ...conversion, location: needsHeaders ? undefined : location });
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

async function loadFile(url: URL, admit: (bytes: number) => void): Promise<Uint8Array> {
  const path = fileURLToPath(url);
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
  admit(stats.size);
  return readFile(path).catch(explain);
}
