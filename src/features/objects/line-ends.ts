import { mergeLines } from "../../util/merge-lines.js";

const BYTE_ORDER_MARK = "\uFEFF";
const ENDS = ["\n", "\r", "\r\n"];

export const LINE_END = /\r\n?|\n/g;

export const toLf = (text: string): string => text.replace(/\r\n?/g, "\n");

/** Gives `text` the CRLF or CR that ends every line of `model`, if one does. */
export function withLineEndsOf(model: string, text: string): string {
  if (!model.includes("\r") || /(?<!\r)\n/.test(model)) return text;
  return text.replace(/\r?\n/g, model.includes("\n") ? "\r\n" : "\r");
}

/** Puts back the CRLF and byte-order mark of `before`, which a model cannot see and so drops. */
export function inStyleOf(before: string, after: string): string {
  // A text with no LF may be one line that holds a CR, as a progress bar's is.
  const text = before.includes("\n") ? withLineEndsOf(before, after) : after;
  const lostMark = before.startsWith(BYTE_ORDER_MARK) && !text.startsWith(BYTE_ORDER_MARK);
  return lostMark ? BYTE_ORDER_MARK + text : text;
}

/** Merges by lines, however they end. Meanwhile each end is a digit and an LF. */
export function mergeText(base: string, mine: string, theirs: string): string | undefined {
  const coded = (text: string): string => text.replace(LINE_END, (end) => `${ENDS.indexOf(end)}\n`);
  const merged = mergeLines(coded(base), coded(mine), coded(theirs));
  return merged?.replace(/(\d)\n/g, (_, digit: string) => ENDS[Number(digit)] as string);
}
