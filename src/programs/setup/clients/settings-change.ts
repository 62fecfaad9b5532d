// Changes to a client's settings other than its servers, each with the way to take it back.
import { isDeepStrictEqual } from "node:util";
import { stringify } from "smol-toml";
import { GrammarError } from "../../../kernel/errors.js";
import type { Json, JsonObject } from "../../../kernel/json.js";
import { type Config, editConfig, type Setting, valueAt } from "./config.js";

export type Changed = { keys: string[]; before?: Json; after?: Json };

export interface FileChange {
  path: string;
  /** Undefined if the file is already as wanted. */
  applyTo(config: Config): { content: Buffer; changed: Changed[] } | undefined;
}

/** Sets one value, unless the user has one there. `choose` may name a value to replace, by giving a table for a word. */
export const valueChange = (
  path: string,
  choose: (settings: JsonObject) => [string[], Json],
): FileChange => ({
  path,
  applyTo(config) {
    const [keys, after] = choose(config.document);
    const before = valueAt(config.document, keys);
    const replacesWord =
      config.format.name === "JSON" && typeof before === "string" && typeof after === "object";
    return before === undefined || replacesWord ? edited(config, { keys, before, after }) : undefined;
  },
});

export const listChange = (
  path: string,
  keys: string[],
  add: string[],
  remove: string[] = [],
): FileChange => ({
  path,
  applyTo(config) {
    const before = valueAt(config.document, keys);
    const list = before ?? [];
    if (!Array.isArray(list))
      throw new GrammarError("bad_request", `In ${path}, ${keys.join(".")} is not a list.`, "Make it one.");
    const after = merged(list, add, remove);
    return isDeepStrictEqual(list, after) ? undefined : edited(config, { keys, before, after });
  },
});

/** A file that holds nothing but our rules, and so is written whole. */
export const ownTomlFile = (path: string, write: (earlier: JsonObject) => JsonObject): FileChange => ({
  path,
  applyTo({ document }) {
    const settings = write(document);
    if (isDeepStrictEqual(settings, document)) return undefined;
    const heading = "# Written by grammar, and removed by `grammar setup --undo`.";
    return { content: Buffer.from(`${heading}\n${stringify(settings)}`), changed: [] };
  },
});

const edited = (config: Config, change: Changed): { content: Buffer; changed: Changed[] } => ({
  content: editConfig(config, { set: [{ keys: change.keys, value: change.after }] }),
  changed: [change],
});

const less = (list: Json[], others: Json[]): Json[] => list.filter((item) => !others.includes(item));
const merged = (list: Json[], add: Json[], remove: Json[]): Json[] => [
  ...less(list, remove),
  ...less(add, list),
];

/** What takes a change back, in a file that has been edited since. */
export function reversalOf({ keys, before, after }: Changed, { document }: Config): Setting[] {
  const now = valueAt(document, keys);
  if (isDeepStrictEqual(now, after)) return [{ keys, value: before }];
  if (!Array.isArray(now) || !Array.isArray(after)) return [];
  const earlier = Array.isArray(before) ? before : [];
  return [{ keys, value: merged(now, less(earlier, after), less(after, earlier)) }];
}
