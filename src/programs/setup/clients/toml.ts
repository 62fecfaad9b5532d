import { parse, TomlError } from "smol-toml";
import { isJsonObject, type Json } from "../../../kernel/json.js";
import { cut, type Format, lineEndOf, nested, SyntaxFault, splice } from "./format.js";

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

/** A table's header, or a key with its value. */
export interface Statement {
  /** Its keys from the top of the file. */
  path: string[];
  start: number;
  end: number;
  /** Where its value opens, if that is an inline table. */
  brace?: number;
  /** The commas around it, if it is inside an inline table. */
  commaBefore?: number;
  commaAfter?: number;
}

type Token = { word: string; start: number; end: number };

const TOKEN =
  /"""(?:\\[\s\S]|[^\\])*?"{3,5}|'''[\s\S]*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|[[\]{}=,\n]|[^\s"'#[\]{}=,]+/g;

/** Where each statement of a valid TOML text stands, which the parser does not tell. */
function statementsOf(text: string): Statement[] {
  const tokens = [...text.matchAll(TOKEN)]
    .filter(([word]) => !word.startsWith("#"))
    .map(({ 0: word, index }): Token => ({ word, start: index, end: index + word.length }));
  const statements: Statement[] = [];
  let next = 0;
  const peek = (): Token => tokens[next] ?? { word: "", start: text.length, end: text.length };
  const lastEnd = (): number => tokens[next - 1]?.end ?? 0;

  /** Moves to the next of these words that is not inside brackets. */
  const skipTo = (...words: string[]): void => {
    for (let depth = 0; next < tokens.length && (depth > 0 || !words.includes(peek().word)); next++) {
      if (["[", "{"].includes(peek().word)) depth++;
      if (["]", "}"].includes(peek().word)) depth--;
    }
  };

  const readPair = (table: string[], commaBefore?: number): Statement => {
    const { start } = peek();
    skipTo("=");
    const path = [...table, ...keysOf(`${text.slice(start, lastEnd())} = 0`)];
    const pair: Statement = { path, start, end: start, commaBefore };
    statements.push(pair);
    next++;
    if (peek().word === "{") {
      pair.brace = peek().start;
      readInlineTable(path);
    } else skipTo("\n", ",", "}");
    pair.end = lastEnd();
    return pair;
  };

  const readInlineTable = (path: string[]): void => {
    let previous: Statement | undefined;
    next++;
    while (next < tokens.length && peek().word !== "}") {
      if (peek().word === "," && previous) previous.commaAfter = peek().start;
      if ([",", "\n"].includes(peek().word)) next++;
      else previous = readPair(path, previous?.commaAfter);
    }
    next++;
  };

  let table: string[] = [];
  while (next < tokens.length) {
    const { word, start } = peek();
    if (word === "\n") next++;
    else if (word === "[") {
      skipTo("\n");
      table = keysOf(text.slice(start, lastEnd()));
      statements.push({ path: table, start, end: lastEnd() });
    } else readPair(table);
  }
  return statements;
}

/** The parser undoes the quoting: one statement gives a chain of tables with one key each. */
function keysOf(statement: string): string[] {
  const keys: string[] = [];
  let value: unknown = parse(statement);
  while (typeof value === "object" && value !== null && !Array.isArray(value)) {
    const [key, inner] = Object.entries(value)[0] ?? [];
    if (key !== undefined) keys.push(key);
    value = inner;
  }
  return keys;
}
