import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { CommandHost } from "../../../doors/cli/host.js";
import { errorCode, GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import { DEFAULT_LIMITS, overLimit } from "../../../kernel/limits.js";
import { isUrl } from "../../../util/url.js";
import type { Conversion, ConvertOptions } from "../openapi/convert.js";
import { convertOpenApi } from "../openapi/convert.js";
import { DescriptionReader, parseHeaders } from "../openapi/reader.js";

export interface ImportOptions extends Omit<ConvertOptions, "read"> {
  /** Each is `Name: value`, and is sent only to the description's own origin. */
  headers?: string[];
  /** The limit `description_bytes`, for one description with all the files that it refers to. */
  maxBytes?: number;
}

/** Converts each description, given as a path or an http(s) URL. */
export async function importOpenApi(
  { host, cwd }: { host: Pick<CommandHost, "createSendRequest">; cwd: string },
  locations: string[],
  options: ImportOptions,
): Promise<Conversion[]> {
  const { maxBytes = DEFAULT_LIMITS.description_bytes } = options;
  const headers = parseHeaders(options.headers);
  const { send, close } = await host.createSendRequest({
    maxBytes,
    limit: "description_bytes",
    allowPrivate: false,
  });
  const tooLarge = (): GrammarError => overLimit("The description", "description_bytes", maxBytes);
  try {
    const conversions: Conversion[] = [];
    for (const location of locations.map((given) => urlOf(given, cwd))) {
      const reader = new DescriptionReader(location, { headers, maxBytes, send, loadFile, tooLarge });
      const conversion = await convertOpenApi(await reader.open(), {
        ...options,
        read: reader.read.bind(reader),
      });
      reader.checkNeededFit();
      const needsHeaders = location.protocol !== "file:" && Object.keys(headers).length > 0;
      conversions.push({ ...conversion, location: needsHeaders ? undefined : location });
    }
    return conversions;
  } finally {
    await close();
  }
}

function urlOf(location: string, cwd: string): URL {
  if (!/^(?:https?|file):\/\//i.test(location)) return pathToFileURL(resolve(cwd, location));
  if (isUrl(location)) return new URL(location);
  throw new GrammarError("bad_request", `${quoted(location)} is not a valid URL.`, "Check the address.");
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
  // A description can be thousands of small files, and each asynchronous step would cost more than the read.
  const explained = <T>(step: () => T): T => {
    try {
      return step();
    } catch (error) {
      const code = errorCode(error);
      return unreadable(
        code === "ENOENT" ? "does not exist" : `cannot be read (${code ?? messageOf(error)})`,
      );
    }
  };
  const stats = explained(() => statSync(path));
  if (!stats.isFile()) unreadable(stats.isDirectory() ? "is a folder" : "is not a regular file");
  admit(stats.size);
  return explained(() => readFileSync(path));
}
