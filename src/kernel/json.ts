import { isInteger, parse as parseLossless, stringify as stringifyLossless } from "lossless-json";
import { GrammarError } from "./errors.js";
import { DEFAULT_LIMITS, type Limits, overLimit } from "./limits.js";
import { spend } from "./metering/meter.js";

/** A JSON value. Integers that a double cannot hold are `bigint`, so that they keep their digits. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [name: string]: Json | undefined };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const isNumeric = (value: Json | undefined): value is number | bigint =>
  typeof value === "number" || typeof value === "bigint";

/** Reads a member by a user's name for it, so that `constructor` finds nothing. */
export function member(object: JsonObject, name: string): Json | undefined {
  return Object.hasOwn(object, name) ? object[name] : undefined;
}

export function parseNumber(digits: string): number | bigint {
  const value = Number(digits);
  return isInteger(digits) && !Number.isSafeInteger(value) ? BigInt(digits) : value;
}

export const withoutBom = (text: string): string => (text.startsWith("\uFEFF") ? text.slice(1) : text);

const MAY_HOLD_LONG_NUMBER = /(?:^|[\s[:,-])(?:\d{16}|[\d.]{1,30}[eE]\+?\d{3})/;
/** Converting an integer takes time that grows faster than its length. */
const MAX_DIGITS = 10_000;

/** `maxValues` is `request_values`, for text that is held to it. */
export type JsonLimits = Pick<Limits, "json_depth" | "json_containers" | "json_members"> & {
  maxValues?: number;
};

export const ANY_SHAPE: JsonLimits = {
  json_depth: Number.POSITIVE_INFINITY,
  json_containers: Number.POSITIVE_INFINITY,
  json_members: Number.POSITIVE_INFINITY,
};

/** The texts of large results, which are written once for the receipt, the answer and any job. No result is changed in place. */
export const knownTexts = new WeakMap<object, string>();

export const knownTextOf = (value: unknown): string | undefined => knownTexts.get(value as object);

function parseBoundedNumber(digits: string): number | bigint {
  if (digits.length > MAX_DIGITS) {
    throw new GrammarError(
      "too_large",
      `A number has more than ${MAX_DIGITS} digits.`,
      "Send it as a string.",
    );
  }
  const value = parseNumber(digits);
  if (typeof value === "number" && !Number.isFinite(value)) throw new SyntaxError("A number is out of range");
  return value;
}

/** An exact parser is many times slower, so digits inside a string are no reason to use one. */
export const holdsLongNumber = (json: string): boolean =>
  MAY_HOLD_LONG_NUMBER.test(json) && MAY_HOLD_LONG_NUMBER.test(withoutStrings(json));

/** Throws SyntaxError for malformed text, and `too_large` for text past the limits. */
export function parseJson(source: string, limits: JsonLimits = DEFAULT_LIMITS): Json {
  const text = withoutBom(source);
  if (limits !== ANY_SHAPE) new ShapeCheck(text, limits).readTo(text.length);
  if (!holdsLongNumber(text)) return JSON.parse(text) as Json;
  return parseLossless(text, null, {
    parseNumber: parseBoundedNumber,
    onDuplicateKey: ({ newValue }) => newValue,
  }) as Json;
}

/** The parsed value, or undefined when the text is not JSON. */
export function tryParseJson(text: string, limits?: JsonLimits): Json | undefined {
  try {
    return parseJson(text, limits);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** For JSON that this program wrote, whose depth was checked on its way in. */
export const parseStored = <T = Json>(text: string): T => parseJson(text, ANY_SHAPE) as T;

export function stringifyJson(value: unknown, indent?: number): string {
  const known = indent ? undefined : knownTextOf(value);
  if (known) return known;
  try {
    return JSON.stringify(value, null, indent) ?? "null";
  } catch {
    // The native writer is much faster, and fails only on a bigint.
    return stringifyLossless(value, null, indent) ?? "null";
  }
}

/** A value as a person or a model reads it: text as it is, anything else as JSON. */
export const textOf = (value: Json | undefined): string =>
  typeof value === "string" ? value : stringifyJson(value);

export function stringsIn(value: Json | undefined): string[] {
  const found: string[] = [];
  collectStrings(value, found);
  return found;
}

function collectStrings(value: Json | undefined, found: string[]): void {
  if (typeof value === "string") found.push(value);
  else if (Array.isArray(value)) for (const item of value) collectStrings(item, found);
  else if (isJsonObject(value)) for (const name in value) collectStrings(value[name], found);
}

/** A part this small is measured again sooner than it is looked up. */
const SMALL_SIZE = 64;
/** Short names are left out of a size, so that labelling a list of numbers does not count as growth. */
const SHORT_NAME = 32;

/** About how long a value's text would be. `known` makes it quick for one that holds the same part many times. */
export function sizeOf(value: Json | undefined, known: WeakMap<object, number>): number {
  spend(0.5);
  if (typeof value === "string") return value.length + 1;
  if (typeof value !== "object" || value === null) return 1;
  let size = known.get(value);
  if (size !== undefined) return size;
  size = 1;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item, known);
  else for (const name in value) size += Math.max(0, name.length - SHORT_NAME) + sizeOf(value[name], known);
  if (size > SMALL_SIZE) known.set(value, size);
  return size;
}

/** Where the string that opens at `quote` closes, or the text's end. */
export function endOfString(text: string, quote: number): number {
  for (let end = text.indexOf('"', quote + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

function withoutStrings(text: string): string {
  const parts: string[] = [];
  let index = 0;
  for (let quote = text.indexOf('"'); quote !== -1; quote = text.indexOf('"', index)) {
    parts.push(text.slice(index, quote));
    index = endOfString(text, quote) + 1;
  }
  return parts.join("") + text.slice(index);
}

/** Refuses text whose shape makes it costly, before any of it is built. It can be read a stretch at a time. */
export class ShapeCheck {
  private index = 0;
  private containers = 0;
  private values = 1;
  /** For each object or list that is open, how many members it has had. */
  private readonly members: number[] = [];

  constructor(
    private readonly text: string,
    private readonly limits: JsonLimits,
  ) {}

  readTo(end: number): void {
    const { text, members } = this;
    const { json_depth, json_containers, json_members, maxValues = Number.POSITIVE_INFINITY } = this.limits;
    let { index } = this;
    for (; index < end; index++) {
      const char = text[index];
      if (char === '"') index = endOfString(text, index);
      else if (char === "]" || char === "}") members.pop();
      else if (char === ",") this.values++;
      else if (char === ":" && members.length > 0) {
        if (++(members[members.length - 1] as number) > json_members)
          throw overLimit("The number of members in one JSON object", "json_members", json_members);
      } else if (char === "[" || char === "{") {
        this.values++;
        if (members.push(0) > json_depth) throw overLimit("The JSON's nesting", "json_depth", json_depth);
        if (++this.containers > json_containers)
          throw overLimit("The number of objects and lists in the JSON", "json_containers", json_containers);
      }
    }
    this.index = index;
    if (this.values > maxValues) throw overLimit("The number of JSON values", "request_values", maxValues);
  }
}

/** The value if it is an object, or else an empty one. */
export const objectOr = (node: Json | undefined): JsonObject => (isJsonObject(node) ? node : {});

/** The value if it is a list, or else an empty one. */
export const listOr = (node: Json | undefined): Json[] => (Array.isArray(node) ? node : []);

/** The strings of a value that may be one string, a list, or neither. */
export const stringsOf = (node: Json | undefined): string[] =>
  [node].flat().filter((item) => typeof item === "string");
