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
export const timeOf = (text: string): string =>
  /^\d{1,5}(?:\.\d+)? ?[smhdw]$/.test(text.trim())
    ? new Date(Date.now() - secondsOf(text) * 1000).toISOString()
    : text.trim();
