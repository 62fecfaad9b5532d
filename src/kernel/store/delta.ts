import type { ObjectVersionRecord } from "./schema.js";

/** A text as the one before it, with all but its first and last characters replaced. */
type Delta = Pick<ObjectVersionRecord, "kept_start" | "kept_end" | "middle">;

const isLowSurrogate = (text: string, index: number): boolean => (text.charCodeAt(index) & 0xfc00) === 0xdc00;

export function deltaBetween(before: string, after: string): Delta {
  const shorter = Math.min(before.length, after.length);
  let start = 0;
  while (start < shorter && before.charCodeAt(start) === after.charCodeAt(start)) start++;
  let end = 0;
  while (
    end < shorter - start &&
    before.charCodeAt(before.length - 1 - end) === after.charCodeAt(after.length - 1 - end)
  )
    end++;
  // A database would alter half of a surrogate pair.
  if (isLowSurrogate(after, start)) start--;
  if (isLowSurrogate(after, after.length - end)) end--;
  return { kept_start: start, kept_end: end, middle: after.slice(start, after.length - end) };
}

export function applyDelta(before: string, { kept_start, kept_end, middle }: Delta): string {
  return before.slice(0, kept_start) + middle + before.slice(before.length - kept_end);
}
