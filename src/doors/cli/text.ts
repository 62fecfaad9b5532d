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
