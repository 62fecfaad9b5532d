import { type ParseError, parse as parseJsonc } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { parse as parseYaml } from "yaml";
import { isJsonObject, type Json, type JsonObject, member } from "../../../kernel/json.js";
import type { Files } from "./files.js";

// Files are compared by what they say, so that formatting one changes nothing.

function json(text: string): Json {
  const errors: ParseError[] = [];
  const value = parseJsonc(text, errors, { allowTrailingComma: true }) as Json;
  return errors.length > 0 ? text : value;
}

/** Sections of keys. A line that is indented further than its key carries the value on. */
function ini(text: string): Json {
  const sections = new Map<string, Map<string, string>>();
  let section = new Map<string, string>();
  let last: { key: string; indent: number } | undefined;
  for (const line of text.split(/[\r\n]/).filter((line) => !/^\s*(?:[#;]|$)/.test(line))) {
    const indent = line.search(/\S/);
    const header = /^\s*\[([^\]]*)\]/.exec(line)?.[1]?.trim();
    if (last && indent > last.indent) {
      const before = section.get(last.key);
      section.set(last.key, before ? `${before}\n${line.trim()}` : line.trim());
    } else if (header !== undefined) {
      section = sections.get(header) ?? new Map();
      sections.set(header, section);
      last = undefined;
    } else {
      const [key = "", ...value] = line.split(/(?<=^[^=:]{0,200})[=:]/);
      last = { key: key.trim(), indent };
      section.set(last.key, value.join("").trim());
    }
  }
  return Object.fromEntries([...sections].map(([name, keys]) => [name, Object.fromEntries(keys)]));
}

/** `key = value` or `key value` on each line, with no sections. */
function settings(text: string): Json {
  const lines = text.split(/[\r\n]/).map((line) => line.trim());
  const values = new Map<string, string>();
  for (const line of lines.filter((line) => /^[^#;]/.test(line))) {
    const [, key = "", value = ""] = /^([^\s=]*)\s*=?\s*(.*)$/s.exec(line) ?? [];
    values.set(key, `${values.get(key) ?? ""}${value}\n`);
  }
  return Object.fromEntries(values);
}

const JS_TOKEN = /\/\/.*|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|`(?:[^`\\]|\\[\s\S])*`?|[\w$]+|\S/g;

/** Its tokens, without what formatters disagree on: the kind of quote, semicolons and trailing commas. */
function javascript(text: string): Json {
  const tokens = (text.match(JS_TOKEN) ?? []).filter((token) => token !== ";");
  return tokens
    .filter((token, index) => token !== "," || !/^[)\]}]/.test(tokens[index + 1] ?? ""))
    .map((token) => token.replace(/^'(.*)'$/, '"$1"'));
}

const LONGEST_YAML = 50_000;

/** The parser takes time by the square of the keys, so a longer file counts as its text. */
function yaml(text: string): Json {
  if (text.length > LONGEST_YAML) return text;
  return JSON.parse(JSON.stringify(parseYaml(text, { logLevel: "error", merge: true, prettyErrors: false })));
}

const FORMATS: [name: RegExp, parse: (text: string) => unknown][] = [
  [/\.jsonc?$/, json],
  [/\.toml$|\.cargo\/config$/, (text) => JSON.parse(JSON.stringify(parseToml(text)))],
  [/\.ya?ml$/, yaml],
  [/\.(?:ini|cfg)$/, ini],
  [/\.(?:npm|yarn)rc$/, settings],
  [/\.[cm]?[jt]s$/, javascript],
];

/** What a configuration file says. One that is malformed, or of no known format, is its text. */
export async function readConfig(files: Files, path: string): Promise<Json | undefined> {
  const text = await files.read(path);
  const parse = FORMATS.find(([name]) => name.test(path))?.[1];
  if (text === undefined || !parse) return text?.trimEnd();
  try {
    return parse(text) as Json;
  } catch {
    return text;
  }
}

export const valueAt = (value: Json | undefined, ...keys: string[]): Json | undefined =>
  keys.reduce((inner, key) => (isJsonObject(inner) ? member(inner, key) : undefined), value);

export const objectAt = (value: Json | undefined, ...keys: string[]): JsonObject => {
  const found = valueAt(value, ...keys);
  return isJsonObject(found) ? found : {};
};

export const textsOf = (value: Json | undefined): string[] =>
  [value].flat().filter((item) => typeof item === "string");

/** An empty list or table says as little as none. */
export const unlessEmpty = (value: Json[] | JsonObject): Json | undefined =>
  Object.keys(value).length > 0 ? value : undefined;
