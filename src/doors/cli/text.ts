import { shellQuoted } from "../../kernel/syntax/curl.js";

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
