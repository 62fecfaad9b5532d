import { sha256 } from "../../core/hash.js";
import { isReservedKey } from "../../core/row.js";
import { PATH_PLACEHOLDER } from "../../syntax/placement.js";
import { nameOf, type Operation } from "./description.js";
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

export function wordsOfOperation({ method, path, definition: { operationId } }: Operation): string[] {
  const words = typeof operationId === "string" ? wordsOf(operationId) : [];
  return words.length > 0 ? words : wordsOf(`${method} ${path.replace(PATH_PLACEHOLDER, " by $1 ")}`);
}

/**
 * A key depends on its operation alone, unless several would share it. Each of those, and each that is too
 * long, ends in a digest of its method and path, so the order of operations never matters.
 */
export function keysOf(prefix: string, operations: Operation[]): Map<Operation, string> {
  const plain = new Map(
    operations.map((operation) => [
      operation,
      [prefix, ...wordsOfOperation(operation)].join("_").toUpperCase(),
    ]),
  );
  const counts = new Map<string, number>();
  for (const key of plain.values()) counts.set(key, (counts.get(key) ?? 0) + 1);
  return new Map(
    [...plain].map(([operation, key]) => {
      if (key.length <= MOST_KEY_CHARS && counts.get(key) === 1 && !isReservedKey(key))
        return [operation, key];
      const digest = sha256(nameOf(operation)).slice(0, DIGEST_CHARS).toUpperCase();
      return [operation, `${abridge(key, prefix, MOST_KEY_CHARS - DIGEST_CHARS - 1)}_${digest}`];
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
