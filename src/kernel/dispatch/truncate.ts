import { numeral } from "../../util/wording.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../json.js";
import type { CallInput } from "../ledger/ledger.js";

// What the receipt of a call that did not run keeps. Its caller is still answered in full.

const KEPT_WHOLE_BYTES = 8192;
const FIELDS = 16;
const FIELD_BYTES = 400;
const OPENING_CHARS = 300;
const QUOTES = 2;

export const bytesOf = (value: unknown): number =>
  value === undefined ? 0 : Buffer.byteLength(stringifyJson(value));

const leftOut = (bytes: number): string => `[${numeral(bytes)} bytes not recorded]`;

/** A long text is measured as it is, since writing megabytes out as JSON would make a refusal costly. */
const sizeOf = (value: Json | undefined): number =>
  typeof value === "string" && value.length > KEPT_WHOLE_BYTES
    ? Buffer.byteLength(value) + QUOTES
    : bytesOf(value);

/** Short fields stay, so that the receipt still says what the call was about. */
function shortFields(value: JsonObject): JsonObject {
  const fields = Object.keys(value)
    .slice(0, FIELDS)
    .filter((name) => bytesOf(name) <= FIELD_BYTES / 4)
    .map((name) => {
      const field = value[name];
      const bytes = sizeOf(field);
      return [name, bytes > FIELD_BYTES ? leftOut(bytes) : field];
    });
  return Object.fromEntries(fields);
}

export const openingOfMessage = (text: string): string =>
  text.length > OPENING_CHARS ? `${text.slice(0, OPENING_CHARS)}…` : text;

export function truncatedInput(input: CallInput): CallInput {
  const { args } = input;
  if (!isTooLongToKeep(args)) return input;
  return { ...input, args: isJsonObject(args) ? shortFields(args) : leftOut(sizeOf(args)), truncated: true };
}

/** Counts down the least that a value's text can take, and stops at nothing left. */
function roomAfter(value: Json | undefined, room: number): number {
  if (typeof value === "string") return room - value.length;
  if (typeof value !== "object" || value === null) return value === undefined ? room : room - 1;
  let left = room - 1;
  for (const item of Array.isArray(value) ? value : Object.keys(value)) {
    if (left < 0) break;
    left = roomAfter(Array.isArray(value) ? item : value[item as string], left);
  }
  return left;
}

export const isTooLongToKeep = (value: Json): boolean =>
  roomAfter(value, KEPT_WHOLE_BYTES) < 0 || bytesOf(value) > KEPT_WHOLE_BYTES;

export function truncatedFailure(failure: Json): Json {
  if (!isJsonObject(failure) || !isTooLongToKeep(failure)) return failure;
  return {
    ...shortFields(failure),
    message: openingOfMessage(String(failure.message)),
    fix: `${openingOfMessage(String(failure.fix))} The long parts of this answer were not recorded: make the call again to get them.`,
    truncated: true,
  };
}
