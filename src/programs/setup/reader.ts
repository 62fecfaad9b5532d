import type { Hidden } from "../../features/import/mcp/hidden.js";
import type { ServerFields } from "../../kernel/syntax/mcp-server.js";
import type { EntryFields } from "./entry-fields.js";
import type { Surroundings, Variables } from "./variables.js";

/** A server whose texts hold marks in place of its secrets. `basic` is the user and password of its URL. */
export type Marked = { server: ServerFields; basic?: string };

export type Reader = { fields: EntryFields; at: Surroundings; hidden: Hidden; variables: Variables };
export type Pairs = [string, string][];

export const expanded = (texts: EntryFields["env"], variables: Variables): Pairs =>
  Object.entries(texts ?? {}).flatMap(
    ([name, text]): Pairs => (text === null ? [] : [[name, variables.expand(text)]]),
  );

/** In order of name, so that two clients' spellings of one server come out alike. */
export function withoutSecrets(pairs: Pairs, hidden: Hidden): Record<string, string> | undefined {
  const sorted = [...new Map(pairs)].sort(([first], [second]) => (first < second ? -1 : 1));
  if (sorted.length === 0) return undefined;
  return Object.fromEntries(sorted.map(([name, text]) => [name, hidden.inValue(name, text)]));
}
