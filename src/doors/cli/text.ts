import { InvalidArgumentError } from "commander";
import { shellQuoted } from "../../kernel/syntax/curl.js";
import { linesOfCode } from "../../util/code-lines.js";
import { startsWithDate } from "../../util/time.js";

export { counted } from "../../util/wording.js";

/** A word that a POSIX shell reads back unchanged. */
export const shellWord = (word: string): string => (/^[\w@%+:,./-]+$/.test(word) ? word : shellQuoted(word));

/** Lines whose cells are padded into columns. */
export function table(rows: string[][]): string {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  const lineOf = (row: string[]): string =>
    row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return rows.map((row) => lineOf(row).trimEnd()).join("\n");
}

/** Characters that a terminal would act on, or would not show. */
const UNSEEN = /[^\P{Cc}\t\n]|[\p{Cf}\u2028\u2029]/gu;

/** Untrusted text with its control and invisible characters written as escapes. */
export const shown = (text: string): string =>
  text.replaceAll("\r\n", "\n").replace(UNSEEN, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);

/** Indents every line of untrusted text, so that none can pass for the command's own output. */
export const indented = (lines: string[], margin = "  "): string[] =>
  lines.flatMap((line) => shown(line).split("\n")).map((line) => margin + line);

/** A script in numbered lines, with `>` before the one that failed. `around` keeps only so many on each side of it. */
export function numberedCode(code: string, failed?: number, around?: number): string {
  const lines = linesOfCode(code);
  const width = String(lines.length).length;
  return lines
    .map((line, index) => {
      const number = `${index + 1 === failed ? ">" : " "} ${String(index + 1).padStart(width)}`;
      return `${number} | ${line.replaceAll("\n", `\n${" ".repeat(number.length)} | `)}`.trimEnd();
    })
    .filter((_, index) => around === undefined || Math.abs(index + 1 - (failed ?? 0)) <= around)
    .join("\n");
}

const SECONDS_IN: Record<string, number> = { "": 1, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

/** The parser of an option that takes a length of time. */
export function secondsOf(text: string): number {
  const [, count, unit = ""] = /^(\d{1,10}(?:\.\d+)?) ?([smhdw]?)$/.exec(text.trim()) ?? [];
  const seconds = Math.round(Number(count) * (SECONDS_IN[unit] ?? 1));
  if (seconds >= 1) return seconds;
  throw new InvalidArgumentError("Write seconds, or a number with s, m, h, d or w, such as 90m.");
}

/** The parser of an option that takes a time, or a length of time before now. The server checks the former. */
export function timeOf(given: string): string {
  const text = given.trim();
  if (/^\d{1,5}(?:\.\d+)? ?[smhdw]$/.test(text))
    return new Date(Date.now() - secondsOf(text) * 1000).toISOString();
  // A time with no zone is meant in this machine's, which need not be the server's.
  const lacksZone =
    /^\d{4}-\d\d-\d\d[T ][\d:.]+$/.test(text) && startsWithDate(text) && !Number.isNaN(Date.parse(text));
  return lacksZone ? new Date(text).toISOString() : text;
}
