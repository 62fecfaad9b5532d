import { sha256 } from "../../kernel/hash.js";
import { isReservedKey } from "../../kernel/row.js";
import { wordsOf } from "./text.js";

const MOST_KEY_CHARS = 48;
const MOST_PREFIX_CHARS = 24;
const DIGEST_CHARS = 6;

/** What a provider's keys and vault names start with. */
export function prefixOf(provider: string): string {
  const name = wordsOf(provider)
    .join("_")
    .toUpperCase()
    .replace(/^\d/, "API_$&")
    .slice(0, MOST_PREFIX_CHARS)
    .replace(/_$/, "");
  return isReservedKey(`${name}_X`) ? name.replace(/^[^_]*/, "$&API") : name;
}

export const digestOf = (text: string): string => sha256(text).slice(0, DIGEST_CHARS).toUpperCase();

interface Naming<Item> {
  wordsOf(item: Item): string[];
  /** What tells the item from every other. */
  identityOf(item: Item): string;
  isTaken?(key: string, item: Item): boolean;
}

/**
 * A key depends on its item alone, unless several would share it. Each of those, and each that is too long or
 * taken, ends in a digest of its identity, so the order of items never matters.
 */
export function distinctKeys<Item>(prefix: string, items: Item[], naming: Naming<Item>): Map<Item, string> {
  const plain = new Map(
    items.map((item) => [item, [prefix, ...naming.wordsOf(item)].join("_").toUpperCase()]),
  );
  const counts = new Map<string, number>();
  for (const key of plain.values()) counts.set(key, (counts.get(key) ?? 0) + 1);
  return new Map(
    [...plain].map(([item, key]) => {
      const isFree = counts.get(key) === 1 && !isReservedKey(key) && !naming.isTaken?.(key, item);
      if (isFree && key.length <= MOST_KEY_CHARS) return [item, key];
      const digest = digestOf(naming.identityOf(item));
      return [item, `${abridge(key, prefix, MOST_KEY_CHARS - DIGEST_CHARS - 1)}_${digest}`];
    }),
  );
}

/** Drops words from the middle, since the first and the last say most: the verb and its object. */
function abridge(key: string, prefix: string, length: number): string {
  const words = key.slice(prefix.length + 1).split("_");
  const joined = (): string => [prefix, ...words].join("_");
  while (joined().length > length && words.length > 2) words.splice(Math.floor((words.length - 1) / 2), 1);
  return joined().slice(0, length).replace(/_$/, "");
}
