import { isUtf8 } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../../kernel/json.js";
import { encodingOf } from "../../../kernel/unicode.js";
import type { Place } from "./clients.js";
import { readIfThere } from "./files.js";
import { type Format, SyntaxFault } from "./format.js";
import { jsonc } from "./jsonc.js";
import { toml } from "./toml.js";

/** One server, as its client's file has it. */
export interface ConfigEntry {
  name: string;
  /** For a server that Claude Code keeps for one folder, this is `["projects", FOLDER, "mcpServers"]`. */
  place: Place;
  value: JsonObject;
}

export interface Config {
  path: string;
  /** What was read. A file that does not exist has none, and reads as an empty one. */
  bytes: Buffer | undefined;
  format: Format;
  /** The whole file, parsed. */
  document: JsonObject;
  entries: ConfigEntry[];
}

export interface ConfigEdit {
  remove?: Pick<ConfigEntry, "name" | "place">[];
  /** Each replaces any entry with its name and place. */
  add?: ConfigEntry[];
  set?: Setting[];
}

/** A value by its keys from the top of the file. With none, it is removed. In TOML it must be a table. */
export type Setting = { keys: string[]; value: Json | undefined };

const PLACES: Place[] = [["mcpServers"], ["servers"], ["mcp", "servers"], ["mcp.servers"], ["mcp_servers"]];

/** Reads any client's file. Unless it is named as JSON, its content tells the format. */
export const readConfig = (path: string): Config => parseConfig(path, readIfThere(path));

export function parseConfig(path: string, bytes: Buffer | undefined): Config {
  const { text } = decodeReversibly(bytes ?? Buffer.alloc(0));
  const looksLikeJson =
    text.trim() === "" ? !/\.toml$/i.test(path) : /^\s*(?:[{/]|"[^"\n]*"\s*:|\[\s*[{\]])/.test(text);
  const format = looksLikeJson || /\.jsonc?$/i.test(path) ? jsonc : toml;
  const document = parseText(path, text, format);
  const folders = Object.keys(tableAt(document, ["projects"]) ?? {});
  const entries = [...PLACES, ...folders.map((folder) => ["projects", folder, "mcpServers"])].flatMap(
    (place) =>
      Object.entries(tableAt(document, place) ?? {}).flatMap(([name, value]) =>
        isJsonObject(value) ? [{ name, place, value }] : [],
      ),
  );
  // Other clients keep settings of their own in the table where opencode keeps its servers.
  for (const [name, value] of Object.entries(tableAt(document, ["mcp"]) ?? {})) {
    if (isJsonObject(value) && (value.type === "local" || value.type === "remote"))
      entries.push({ name, place: ["mcp"], value });
  }
  return { path, bytes, format, document, entries };
}

function parseText(path: string, text: string, format: Format): JsonObject {
  const fix = "Correct the file, and run the command again.";
  let document: Json;
  try {
    document = format.parse(text);
  } catch (error) {
    if (error instanceof RangeError)
      throw new GrammarError("bad_request", `${path} is nested too deeply.`, fix);
    if (!(error instanceof SyntaxFault)) throw error;
    const where = `${path}, line ${error.line}, column ${error.column}`;
    throw new GrammarError(
      "bad_request",
      `${where}: this is not valid ${format.name} (${error.message}).`,
      fix,
    );
  }
  if (isJsonObject(document)) return document;
  throw new GrammarError(
    "bad_request",
    `${path} holds a list, where a client's settings are an object.`,
    fix,
  );
}

export const entryAt = (
  config: Config,
  { name, place }: Pick<ConfigEntry, "name" | "place">,
): ConfigEntry | undefined =>
  config.entries.find((entry) => entry.name === name && isDeepStrictEqual(entry.place, place));

export function valueAt(document: JsonObject, keys: string[]): Json | undefined {
  let value: Json | undefined = document;
  for (const key of keys) value = isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  return value;
}

function tableAt(document: JsonObject, place: Place): JsonObject | undefined {
  const value = valueAt(document, place);
  return isJsonObject(value) ? value : undefined;
}

/** The file's new bytes, for `replaceFile`. Nothing but what is named differs, and parsing has proved it. */
export function editConfig(config: Config, { remove = [], add = [], set = [] }: ConfigEdit): Buffer {
  const settings: Setting[] = [
    ...remove.map(({ place, name }) => ({ keys: [...place, name], value: undefined })),
    ...add.map(({ place, name, value }) => ({ keys: [...place, name], value })),
    ...set,
  ];
  const { path, bytes, format } = config;
  const { text, encode } = decodeReversibly(bytes ?? Buffer.alloc(0));
  let edited = text;
  for (const { keys, value } of settings)
    edited = value === undefined ? format.remove(edited, keys) : format.set(edited, keys, value);
  const result = encode(edited);
  if (isFaithful(config, result, settings)) return result;
  throw new GrammarError(
    "bad_request",
    `${path} cannot be edited without changing something else in it, and was left alone.`,
    "Check that it is saved as UTF-8 and keeps its servers in a table by name, or edit it by hand.",
  );
}

function isFaithful(before: Config, result: Buffer, settings: Setting[]): boolean {
  let after: JsonObject;
  try {
    after = before.format.parse(decodeReversibly(result).text) as JsonObject;
  } catch {
    return false;
  }
  const hasEach = settings.every(({ keys }) => {
    const wanted = settings.findLast((setting) => isDeepStrictEqual(setting.keys, keys))?.value;
    return isDeepStrictEqual(valueAt(after, keys), wanted && JSON.parse(JSON.stringify(wanted)));
  });
  const paths = settings.map(({ keys }) => keys);
  return hasEach && isDeepStrictEqual(without(before.document, paths), without(after, paths));
}

/** The value less what is at the paths, and less the tables on the way to them that hold nothing else. */
function without(value: Json | undefined, paths: string[][]): Json | undefined {
  if (paths.length === 0) return value;
  if (paths.some((path) => path.length === 0) || value === null || isDeepStrictEqual(value, []))
    return undefined;
  if (!isJsonObject(value)) return value;
  const kept = Object.entries(value).flatMap(([key, inner]) => {
    const rest = without(
      inner,
      paths.filter(([first]) => first === key).map((path) => path.slice(1)),
    );
    return rest === undefined ? [] : [[key, rest]];
  });
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

export interface Decoded {
  text: string;
  /** Gives text the encoding and byte order mark that the file had. */
  encode(text: string): Buffer;
}

/** Decodes so that encoding the same text gives the same bytes, which a reader that repairs text cannot. */
function decodeReversibly(bytes: Buffer): Decoded {
  const mark = /^(?:efbbbf|fffe|feff)/.exec(bytes.toString("hex", 0, 3))?.[0] ?? "";
  const body = bytes.subarray(mark.length / 2);
  const found = body.length % 2 === 0 ? encodingOf(bytes) : "utf-8";
  const isBigEndian = found === "utf-16be";
  const encoding = found !== "utf-8" ? "utf16le" : isUtf8(body) ? "utf8" : "latin1";
  const ordered = (buffer: Buffer): Buffer => (isBigEndian ? Buffer.from(buffer).swap16() : buffer);
  return {
    text: ordered(body).toString(encoding),
    encode: (text) => Buffer.concat([Buffer.from(mark, "hex"), ordered(Buffer.from(text, encoding))]),
  };
}
