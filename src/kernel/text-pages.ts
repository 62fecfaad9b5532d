import { type Json, stringifyJson, textOf } from "./json.js";

export type TextPage = { text: string; offset: number; next_offset: number | null; total_chars: number };

/** The stretch of a value's text from `offset` that fits in `room` characters even when written as JSON. */
export function pageOfText(value: Json, offset: number, room: number): TextPage {
  const whole = textOf(value);
  let length = Math.max(2, room);
  while (length > 2 && stringifyJson(whole.slice(offset, offset + length)).length > room) {
    length = Math.max(2, Math.floor(length * 0.9));
  }
  const splitsSurrogatePair = (whole.codePointAt(offset + length - 1) ?? 0) > 0xffff;
  const end = offset + length - (splitsSurrogatePair ? 1 : 0);
  return {
    text: whole.slice(offset, end),
    offset,
    next_offset: end < whole.length ? end : null,
    total_chars: whole.length,
  };
}
