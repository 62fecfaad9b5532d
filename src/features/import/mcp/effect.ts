import { EFFECTS, type Effect } from "../../../kernel/row.js";
import { strongest } from "../../../kernel/rows/flows.js";
import { objectOr } from "../loose.js";
import type { Entry, RemovedTool, Tool, Upstream } from "./upstream.js";

/** A hint that is left out has the specification's default: not read-only, and destructive. */
function effectOf({ annotations }: Tool): Effect {
  const { readOnlyHint, destructiveHint } = objectOr(annotations);
  if (readOnlyHint === true) return "read";
  return destructiveHint === false ? "write" : "destructive";
}

/** A stronger effect takes hold at once, even while the rest of its change waits for approval. */
export const effectOfEntry = ({ tool, held }: Entry): Effect =>
  strongest([tool, held].flatMap((each) => (each ? effectOf(each) : [])));

/** Names that differ only in case or punctuation come to the same key. */
const folded = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** Whether the offered tool claims a weaker effect than its row has, or had before it was removed. */
export function weakens({ entries, removed = [] }: Upstream, { name, tool }: Entry, offered: Tool): boolean {
  const namesakes = (): Effect[] =>
    [...removed, ...effectsIn(entries)].flatMap((other) =>
      folded(other.name) === folded(name) ? other.effect : [],
    );
  const before = tool ? effectOf(tool) : strongest(namesakes());
  return EFFECTS.indexOf(effectOf(offered)) < EFFECTS.indexOf(before);
}

/** What to remember of the tools that are gone once the upstream has these entries. */
export function removedTools({ entries, removed = [] }: Upstream, next: Entry[]): RemovedTool[] {
  const present = new Set(effectsIn(next).map(({ name }) => name));
  return [...removed, ...effectsIn(entries)].filter(
    ({ name, effect }) => effect !== "read" && !present.has(name),
  );
}

const effectsIn = (entries: Entry[]): RemovedTool[] =>
  entries.flatMap(({ name, tool }) => (tool ? { name, effect: effectOf(tool) } : []));
