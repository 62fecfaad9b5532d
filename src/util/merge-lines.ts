import { diffArrays } from "diff";
import { boundedDiff } from "./bounded-diff.js";

// A diff holds up every other call while it runs, so one that goes past these is given up.
const MOST_LINES = 100_000;
const MOST_EDITS = 1000;

/** Lines `start` to `end` of the base become `lines`. */
export type Hunk = { start: number; end: number; lines: string[] };

export const linesOf = (text: string): string[] => (text === "" ? [] : text.split(/(?<=\n)/, MOST_LINES + 1));

/**
 * Both sets of changes, unless they overlap. The same change made twice is an overlap: two writers who each
 * raise a count by one have not agreed.
 */
export function mergeLines(base: string, mine: string, theirs: string): string | undefined {
  const lines = linesOf(base);
  const myHunks = hunksBetween(lines, linesOf(mine));
  const theirHunks = myHunks && hunksBetween(lines, linesOf(theirs));
  if (!myHunks || !theirHunks) return undefined;
  let merged = "";
  let previous: Hunk | undefined;
  for (const hunk of [...myHunks, ...theirHunks].sort((first, second) => first.start - second.start)) {
    if (previous && overlap(previous, hunk)) return undefined;
    merged += lines.slice(previous?.end ?? 0, hunk.start).join("") + hunk.lines.join("");
    previous = hunk;
  }
  return merged + lines.slice(previous?.end ?? 0).join("");
}

/** Nothing says which side of another change an insertion belongs on, so there touching is overlapping. */
export function overlap(earlier: Hunk, later: Hunk): boolean {
  const inserts = earlier.start === earlier.end || later.start === later.end;
  return later.start < earlier.end || (inserts && later.start === earlier.end);
}

export function hunksBetween(base: string[], changed: string[]): Hunk[] | undefined {
  if (Math.max(base.length, changed.length) > MOST_LINES) return undefined;
  const parts = boundedDiff(MOST_EDITS, (bounds) => diffArrays(base, changed, bounds));
  if (!parts) return undefined;
  const hunks: Hunk[] = [];
  let position = 0;
  for (const { added, removed, value } of parts) {
    const start = position;
    if (!added) position += value.length;
    if (!added && !removed) continue;
    const lines = added ? value : [];
    const last = hunks.at(-1);
    if (last?.end === start) Object.assign(last, { end: position, lines: [...last.lines, ...lines] });
    else hunks.push({ start, end: position, lines });
  }
  return hunks;
}
