import { parse } from "smol-toml";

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
export function statementsOf(text: string): Statement[] {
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
