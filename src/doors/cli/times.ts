import { InvalidArgumentError } from "commander";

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
  const lacksZone = /^\d{4}-\d\d-\d\d[T ][\d:.]+$/.test(text) && !Number.isNaN(Date.parse(text));
  return lacksZone ? new Date(text).toISOString() : text;
}
