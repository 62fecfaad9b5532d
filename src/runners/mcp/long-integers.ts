import { randomHex } from "../../kernel/hash.js";
import { isJsonObject, type Json } from "../../kernel/json.js";

// The SDK's HTTP transports use the native JSON functions, so long integers pass through them as marked strings.

const MARK = `integer-${randomHex(8)}:`;
const MARKED_IN_TEXT = new RegExp(`"${MARK}(-?\\d+)"`, "g");

function mapLeaves(
  value: Json | undefined,
  change: (leaf: Json | undefined) => Json | undefined,
): Json | undefined {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, change) as Json);
  if (!isJsonObject(value)) return change(value);
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, mapLeaves(item, change)]));
}

export const marked = <T>(message: T): T =>
  mapLeaves(message as Json, (leaf) => (typeof leaf === "bigint" ? `${MARK}${leaf}` : leaf)) as T;

export const unmarked = <T>(message: T): T =>
  mapLeaves(message as Json, (leaf) =>
    typeof leaf === "string" && leaf.startsWith(MARK) ? BigInt(leaf.slice(MARK.length)) : leaf,
  ) as T;

export const unmarkedText = (text: string): string => text.replace(MARKED_IN_TEXT, "$1");
