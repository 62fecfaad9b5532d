import { parse, TomlError } from "smol-toml";
import { isJsonObject, type Json } from "../../../kernel/json.js";
import { cut, type Format, lineEndOf, nested, SyntaxFault, splice } from "./format.js";
import { type Statement, statementsOf } from "./toml-statements.js";

export const toml: Format = {
  name: "TOML",
  parse(text) {
    try {
      // Dates become text. No setting of a server is an integer that needs all of 64 bits.
      const table = parse(text, { integersAsBigInt: "asNeeded" });
      return JSON.parse(
        JSON.stringify(table, (_, value) => (typeof value === "bigint" ? Number(value) : value)),
      );
    } catch (error) {
      if (!(error instanceof TomlError)) throw error;
      const problem = /^Invalid TOML document: ([\w ,-]+)/.exec(error.message)?.[1] ?? "invalid syntax";
      throw new SyntaxFault(problem.trim(), error.line, error.column);
    }
  },
  set,
  remove,
};

const startsWith = (path: string[], prefix: string[]): boolean =>
  prefix.every((key, index) => path[index] === key);

const quote = (text: string): string => JSON.stringify(text).replaceAll("\x7f", "\\u007f");
const keyOf = (key: string): string => (/^[\w-]+$/.test(key) ? key : quote(key));
const pairsOf = (table: Json): string[] =>
  Object.entries(table ?? {}).map(([key, value]) => `${keyOf(key)} = ${inline(value)}`);

function inline(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (isJsonObject(value)) return `{ ${pairsOf(value).join(", ")} }`;
  return typeof value === "string" ? quote(value) : String(value);
}

function set(original: string, path: string[], value: Json): string {
  const text = remove(original, path);
  // Nothing outside an inline table may add to it.
  const holder = statementsOf(text).findLast(
    (found) => found.brace !== undefined && startsWith(path, found.path),
  );
  if (holder?.brace !== undefined) {
    const isEmpty = /^(?:\s|#.*\r?\n)*\}/.test(text.slice(holder.brace + 1));
    const [pair] = pairsOf(nested(path.slice(holder.path.length), value));
    return splice(text, holder.brace + 1, holder.brace + 1, ` ${pair}${isEmpty ? " " : ","}`);
  }
  const lineEnd = lineEndOf(original);
  const gap = /(?:^|\n\r?\n)$/.test(text) ? "" : lineEnd.repeat(text.endsWith("\n") ? 1 : 2);
  return text + gap + [`[${path.map(keyOf).join(".")}]`, ...pairsOf(value), ""].join(lineEnd);
}

function remove(text: string, path: string[]): string {
  const found: Statement | undefined = statementsOf(text).findLast((statement) =>
    startsWith(statement.path, path),
  );
  if (!found) return text;
  const { start, end, commaAfter, commaBefore } = found;
  const withoutComma = (from: string, comma?: number): string =>
    comma === undefined ? from : splice(from, comma, comma + 1);
  const edited = cut(withoutComma(text, commaAfter), start, end);
  return remove(commaAfter === undefined ? withoutComma(edited, commaBefore) : edited, path);
}
