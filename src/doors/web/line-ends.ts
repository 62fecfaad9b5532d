import { diffArrays } from "diff";
import { LINE_END } from "../../util/lines.js";

const MOST_EDITS = 2000;

/**
 * A text area turns every line end into LF. This gives each untouched line the end that it had in `stored`,
 * and each new line the end that most lines there have.
 */
export function restoreLineEnds(stored: string, typed: string): string {
  if (!stored.includes("\r")) return typed;
  const ends = stored.match(LINE_END) ?? [];
  const count = (end: string): number => ends.filter((each) => each === end).length;
  const [usual] = ["\r\n", "\n", "\r"].sort((a, b) => count(b) - count(a));
  const lines = typed.split(LINE_END);
  const changes = diffArrays(stored.split(LINE_END), lines, { maxEditLength: MOST_EDITS }) ?? [];
  const kept = new Map<number, string | undefined>();
  let [inStored, inTyped] = [0, 0];
  for (const { added, removed, value } of changes) {
    if (added) inTyped += value.length;
    else if (removed) inStored += value.length;
    else for (const _line of value) kept.set(inTyped++, ends[inStored++]);
  }
  let text = lines[0] ?? "";
  let previous: string | undefined;
  for (const [index, line] of lines.slice(1).entries()) {
    const end = kept.get(index) ?? usual;
    // A lone CR and the LF of an empty line after it would read as one line end.
    previous = previous === "\r" && lines[index] === "" && end === "\n" ? "\r\n" : end;
    text += previous + line;
  }
  return text;
}
