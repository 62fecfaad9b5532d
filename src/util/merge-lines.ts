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

/** Lines that two writers changed in different ways. */
export type Overlap = Record<"base" | "mine" | "theirs", string>;

/**
 * A merge for a person to finish: its settled text, and between that the overlaps. Texts that are too unlike to
 * compare are one overlap.
 */
export function mergeParts(base: string, mine: string, theirs: string): (string | Overlap)[] {
  if (mine === base || mine === theirs) return [theirs];
  if (theirs === base) return [mine];
  const lines = linesOf(base);
  const myHunks = hunksBetween(lines, linesOf(mine));
  const theirHunks = myHunks && hunksBetween(lines, linesOf(theirs));
  if (!myHunks || !theirHunks) return [{ base, mine, theirs }];
  const isMine = new Set(myHunks);
  const parts: (string | Overlap)[] = [];
  let position = 0;
  for (const { start, end, hunks } of groupsOf([...myHunks, ...theirHunks])) {
    const changedBy = (own: Hunk[]): string =>
      own
        .map((hunk, at) => lines.slice(own[at - 1]?.end ?? start, hunk.start).join("") + hunk.lines.join(""))
        .join("") + lines.slice(own.at(-1)?.end ?? start, end).join("");
    const part = {
      base: changedBy([]),
      mine: changedBy(hunks.filter((hunk) => isMine.has(hunk))),
      theirs: changedBy(hunks.filter((hunk) => !isMine.has(hunk))),
    };
    const settled = hunks.length === 1 ? changedBy(hunks) : part.mine === part.theirs ? part.mine : undefined;
    parts.push(lines.slice(position, start).join(""), settled ?? part);
    position = end;
  }
  return [...parts, lines.slice(position).join("")];
}

/** Hunks that overlap, even by way of a third, with the lines of the base that they span. */
function groupsOf(hunks: Hunk[]): { start: number; end: number; hunks: Hunk[] }[] {
  const groups: ReturnType<typeof groupsOf> = [];
  for (const hunk of hunks.sort((first, second) => first.start - second.start || first.end - second.end)) {
    const last = groups.at(-1);
    if (last?.hunks.some((earlier) => overlap(earlier, hunk))) {
      last.hunks.push(hunk);
      last.end = Math.max(last.end, hunk.end);
    } else groups.push({ start: hunk.start, end: hunk.end, hunks: [hunk] });
  }
  return groups;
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
