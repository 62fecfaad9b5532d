import { sha256 } from "../../hash.js";
import type { JsonObject } from "../../json.js";

const LONGEST_NAME = 64;
const DIGEST_CHARS = 6;

export const isLegalName = (name: string): boolean => /^[\w-]{1,64}$/.test(name);

/** The name under which each argument is published: its own, unless a client would refuse that. */
export function publishedNames(names: string[]): Map<string, string> {
  const taken = new Set(names);
  return new Map(
    names.map((name) => {
      if (isLegalName(name)) return [name, name];
      const plain = name.replace(/[^\w-]+/g, "_").replace(/^_+|_+$/g, "");
      const alias =
        isLegalName(plain) && !taken.has(plain)
          ? plain
          : `${plain.slice(0, LONGEST_NAME - DIGEST_CHARS - 1)}_${sha256(name).slice(0, DIGEST_CHARS)}`;
      taken.add(alias);
      return [name, alias];
    }),
  );
}

/** A call's arguments under the row's own names. Those are accepted too, since ARGS shows them. */
export function withOwnNames(given: JsonObject, names: string[]): JsonObject {
  if (names.every(isLegalName)) return given;
  const own = new Map([...publishedNames(names)].map(([name, alias]) => [alias, name]));
  return Object.fromEntries(Object.entries(given).map(([name, value]) => [own.get(name) ?? name, value]));
}
