import { GrammarError, quoted } from "../../kernel/errors.js";
import { LINE_END, toLf } from "../../util/lines.js";
import { mergeLines } from "../../util/merge-lines.js";

const BYTE_ORDER_MARK = "\uFEFF";
const ENDS = ["\n", "\r", "\r\n"];

/** Gives `text` the CRLF or CR that ends every line of `model`, if one does. */
function withLineEndsOf(model: string, text: string): string {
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

/**
 * A three-way merge by lines. Each line end is encoded as a digit and an LF during the merge, so that it is
 * preserved.
 */
export function mergeText(base: string, mine: string, theirs: string): string | undefined {
  const coded = (text: string): string => text.replace(LINE_END, (end) => `${ENDS.indexOf(end)}\n`);
  const merged = mergeLines(coded(base), coded(mine), coded(theirs));
  return merged?.replace(/(\d)\n/g, (_, digit: string) => ENDS[Number(digit)] as string);
}

/** Replaces the one place where `find` is, as plain text, in the line ends that the content has there. */
export function patched(content: string, find: string, replace: string): string {
  const [start, end] = exactPlace(content, find) ?? onePlace(content, find);
  const found = content.slice(start, end);
  const ends = found === find ? [] : (found.match(LINE_END) ?? []);
  let line = 0;
  const replacement =
    ends.length === 0
      ? withLineEndsOf(content, replace)
      : replace.replace(
          find.includes("\r") ? LINE_END : /\r?\n/g,
          () => ends[Math.min(line++, ends.length - 1)] as string,
        );
  return content.slice(0, start) + replacement + content.slice(end);
}

/** A caller who sends a CR can see line ends, and may mean to tell places apart by them, or to change one. */
function exactPlace(content: string, find: string): [number, number] | undefined {
  if (!find.includes("\r")) return undefined;
  const [first, second] = placesOf(find, content);
  if (first === undefined || second !== undefined) return undefined;
  const splitsCrlf = find.startsWith("\n") && content[first - 1] === "\r";
  return splitsCrlf ? undefined : [first, first + find.length];
}

/** Every kind of line end matches every other. */
function onePlace(content: string, find: string): [number, number] {
  const [text, wanted] = [toLf(content), toLf(find)];
  const [first, second] = placesOf(wanted, text);
  if (first === undefined) {
    throw new GrammarError(
      "invalid",
      `${quoted(find)} is not in the content.`,
      "Copy find exactly from OBJECT_READ, with its spaces and tabs. In a body, write a pipe in it as \\|.",
      { argument: "find" },
    );
  }
  if (second === undefined) return [offsetIn(content, first), offsetIn(content, first + wanted.length)];
  const lines = [first, second].map((offset) => text.slice(0, offset).split("\n").length);
  throw new GrammarError(
    "invalid",
    `${quoted(find)} is there more than once, first at lines ${lines.join(" and ")}.`,
    "Add the text around it to find and replace, until find matches one place.",
    { argument: "find" },
  );
}

/** Where an offset in the content's LF form lies in the content itself. */
function offsetIn(content: string, offsetInLf: number): number {
  let offset = offsetInLf;
  for (
    let crlf = content.indexOf("\r\n");
    crlf !== -1 && crlf < offset;
    crlf = content.indexOf("\r\n", crlf + 2)
  )
    offset++;
  return offset;
}

/** Knuth-Morris-Pratt, overlaps included. `indexOf` can take minutes over a long text that repeats itself. */
function* placesOf(wanted: string, content: string): Generator<number> {
  const fallback = new Int32Array(wanted.length + 1);
  const advance = (matched: number, unit: number): number => {
    let length = matched;
    while (length > 0 && wanted.charCodeAt(length) !== unit) length = fallback[length] as number;
    return wanted.charCodeAt(length) === unit ? length + 1 : 0;
  };
  for (let index = 1; index < wanted.length; index++)
    fallback[index + 1] = advance(fallback[index] as number, wanted.charCodeAt(index));
  for (let index = 0, matched = 0; index < content.length; index++) {
    matched = advance(matched, content.charCodeAt(index));
    if (matched === wanted.length) yield index + 1 - matched;
  }
}
