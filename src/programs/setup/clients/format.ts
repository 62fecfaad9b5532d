import type { Json } from "../../../kernel/json.js";

/** A file format whose text can be edited in place. A path is the keys from the top of the file. */
export interface Format {
  name: "JSON" | "TOML";
  /** Throws a `SyntaxFault`. */
  parse(text: string): Json;
  set(text: string, path: string[], value: Json): string;
  remove(text: string, path: string[]): string;
}

/** Its message quotes nothing from the file, which may hold secrets. */
export class SyntaxFault extends Error {
  constructor(
    problem: string,
    readonly line: number,
    readonly column: number,
  ) {
    super(problem);
  }
}

export const lineEndOf = (text: string): string => /\r\n|\n|\r/.exec(text)?.[0] ?? "\n";

export const splice = (text: string, start: number, end: number, inserted = ""): string =>
  text.slice(0, start) + inserted + text.slice(end);

/** The value, inside one object for each key. */
export const nested = (keys: string[], value: Json): Json =>
  keys.reduceRight((inner: Json, key) => ({ [key]: inner }), value);

export function lineStartOf(text: string, offset: number): number {
  let start = offset;
  while (start > 0 && !"\r\n".includes(text.charAt(start - 1))) start--;
  return start;
}

/** Cuts a span out, and its line too if nothing else is on it. */
export function cut(text: string, start: number, end: number): string {
  const lineStart = lineStartOf(text, start);
  const rest = /^[ \t]*(?:\r\n|\n|\r|$)/.exec(text.slice(end))?.[0];
  const isAlone = rest !== undefined && text.slice(lineStart, start).trim() === "";
  return isAlone ? splice(text, lineStart, end + rest.length) : splice(text, start, end);
}
