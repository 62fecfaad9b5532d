import type { Answer } from "../answer.js";
import { isJsonObject, type Json, stringifyJson, textOf } from "../json.js";
import { isTooLongToKeep } from "./truncate.js";

const OUTLINE_CHARS = 1500;
const OUTLINE_MEMBERS = 30;
const NOTICE_CHARS = 600;

/** An answer's result or failure as text for a model. A long one is cut short, with its outline and how to read on. */
export function textForModel(answer: Answer, maxChars: number): string {
  const value = answer.ok ? answer.result : answer;
  const whole = textOf(value);
  if (whole.length <= maxChars) return whole;
  const outline = typeof value === "string" ? "" : `Outline: ${outlineOf(value)}\n`;
  const { text, next_offset } = pageOfText(whole, 0, maxChars - outline.length - NOTICE_CHARS);
  const { receipt } = answer;
  const notice = `${text}\n\n[Cut short: ${text.length} of ${whole.length} characters.\n${outline}`;
  if (!answer.ok && !answer.ran && isTooLongToKeep(answer))
    return `${notice}The call did not run, so the rest was not recorded. If you need the current content, read it afresh.]`;
  return (
    notice +
    `Do not call again. RECEIPT_READ takes receipt|select|offset: ${receipt}||${next_offset} reads on, ` +
    "and a JMESPath select picks out a part. If your call had a select, give the same one.]"
  );
}

/** What a model must know beside the result, such as where the next page is. */
export function notesForModel(answer: Answer): string[] {
  if (!answer.ok || !answer.headers) return [];
  const lines = Object.entries(answer.headers).map(([name, value = ""]) => `${name}: ${textOf(value)}`);
  return [`[Response headers]\n${lines.join("\n")}`];
}

/** The deepest sketch of a value's structure that is still short. */
function outlineOf(value: Json): string {
  const sketches = [4, 3, 2, 1].map((depth) => sketch(value, depth));
  return (sketches.find((text) => text.length <= OUTLINE_CHARS) ?? sketch(value, 1)).slice(0, OUTLINE_CHARS);
}

function sketch(value: Json | undefined, depth: number): string {
  if (Array.isArray(value))
    return value.length > 0 && depth > 0
      ? `[${value.length} × ${sketch(value[0], depth - 1)}]`
      : `[${value.length}]`;
  if (!isJsonObject(value))
    return value === null ? "null" : typeof value === "bigint" ? "number" : typeof value;
  if (depth === 0) return "{…}";
  const names = Object.keys(value).filter((name) => value[name] !== undefined);
  const shown = names
    .slice(0, OUTLINE_MEMBERS)
    .map((name) => `${/^\w+$/.test(name) ? name : stringifyJson(name)}: ${sketch(value[name], depth - 1)}`);
  return `{${shown.join(", ")}${names.length > shown.length ? `, … ${names.length - shown.length} more` : ""}}`;
}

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
