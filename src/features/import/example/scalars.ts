import type { Json } from "../../../kernel/json.js";
import type { Schema } from "../schema/schema.js";
import { wordsOf } from "../text.js";
import { textsMatching } from "./pattern.js";

const URL_EXAMPLE = "https://example.com/";

/** By format, or else by the last word of a member's name. */
const TEXTS = new Map(
  Object.entries({
    "date-time": "2025-01-31T12:00:00Z",
    date: "2025-01-31",
    time: "12:00:00Z",
    duration: "P1D",
    email: "user@example.com",
    hostname: "example.com",
    domain: "example.com",
    ipv4: "192.0.2.1",
    ip: "192.0.2.1",
    ipv6: "2001:db8::1",
    uri: URL_EXAMPLE,
    url: URL_EXAMPLE,
    uuid: "3fa85f64-5717-4562-b3fc-2c963f66afa6",
    byte: "aGVsbG8=",
    "json-pointer": "/name",
    "relative-json-pointer": "0/name",
    id: "123",
    text: "Hello",
    message: "Hello",
    content: "Hello",
  }),
);
const MOST_PADDING = 2000;

/** Made-up values that may suit a view, the most readable first. */
export function* scalarsFor(view: Schema, type: string | undefined, name: string): Generator<Json> {
  if (type === "boolean") yield* [true, false];
  else if (type === "integer" || type === "number") yield* numbersFor(view, type);
  else {
    const text = TEXTS.get(view.format ?? "") ?? TEXTS.get(wordsOf(name).at(-1) ?? "") ?? "example";
    yield text.padEnd(Math.min(view.minLength ?? 0, MOST_PADDING), "x").slice(0, view.maxLength);
    if (view.pattern !== undefined) yield* ["123", ...textsMatching(view.pattern)];
  }
}

function numbersFor(view: Schema, type: string): number[] {
  const least = view.minimum ?? view.exclusiveMinimum;
  const most = view.maximum ?? view.exclusiveMaximum;
  const step = view.multipleOf ?? 1;
  const numbers = [step];
  if (least !== undefined)
    numbers.push(Math.ceil(least / step) * step, (Math.floor(least / step) + 1) * step);
  if (most !== undefined) numbers.push(Math.floor(most / step) * step, (Math.ceil(most / step) - 1) * step);
  if (type === "number" && least !== undefined && most !== undefined) numbers.push((least + most) / 2);
  return numbers;
}
