// An article is a chain of joints: each two neighbouring blocks, with their texts and what separates them. Any change
// swaps some joints for others, so one method undoes every action, and leaves alone what was changed elsewhere since.

import { sha256 } from "../../../kernel/hash.js";
import type { Entry } from "../queries.js";

const HASH_DIGITS = 16;
/** Stands for both ends of the article. */
const EDGE = "";

/** A block with one text, as `ID HASH`. */
type Mark = string;
type Joint = [first: Mark, separator: string, second: Mark];

export type JointChange = { removed: Joint[]; added: Joint[] };
export type MarkedEntry = { id: string; hash: string; separator_after: string };

export const shortHash = (hash: string): string => hash.slice(0, HASH_DIGITS);

function markOf(entry: (Entry & { content_hash?: string }) | undefined): Mark {
  return entry ? `${entry.id} ${shortHash(entry.content_hash ?? sha256(entry.content))}` : EDGE;
}

/** The joints before each of the entries from `start` to `end`, both included. */
function jointsOf(entries: Entry[], start = 0, end = entries.length): Joint[] {
  return Array.from({ length: end - start + 1 }, (_, offset) => {
    const first = entries[start + offset - 1];
    return [markOf(first), first?.separator_after ?? "", markOf(entries[start + offset])];
  });
}

function without(joints: Joint[], others: Joint[]): Joint[] {
  const known = new Set(others.map(String));
  return joints.filter((joint) => !known.has(String(joint)));
}

const isSame = (first: Entry | undefined, second: Entry | undefined): boolean =>
  first?.id === second?.id &&
  first?.content === second?.content &&
  first?.separator_after === second?.separator_after;

export function jointChange(before: Entry[], after: Entry[]): JointChange {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && isSame(before[head], after[head])) head++;
  while (head + tail < shorter && isSame(before.at(-1 - tail), after.at(-1 - tail))) tail++;
  // An edited entry may still carry the hash of its old text.
  const fresh = after.map(({ id, content, separator_after }) => ({ id, content, separator_after }));
  const [old, next] = [
    jointsOf(before, head, before.length - tail),
    jointsOf(fresh, head, after.length - tail),
  ];
  return { removed: without(old, next), added: without(next, old) };
}

/** The article as it would be without the change, or undefined if what the change made is no longer there. */
export function reverted(entries: Entry[], { removed, added }: JointChange): MarkedEntry[] | undefined {
  const present = jointsOf(entries);
  const kept = without(present, added);
  if (kept.length !== present.length - added.length) return undefined;
  const joints = [...kept, ...removed];
  const byFirst = new Map(joints.map((joint) => [joint[0], joint]));
  const chain = new Map<string, MarkedEntry>();
  let mark = byFirst.get(EDGE)?.[2];
  while (mark) {
    const [[id = "", hash = ""], joint] = [mark.split(" "), byFirst.get(mark)];
    if (!joint || chain.has(id)) return undefined;
    chain.set(id, { id, hash, separator_after: joint[1] });
    mark = joint[2];
  }
  // Later moves can leave joints that make no single chain.
  return chain.size === joints.length - 1 ? [...chain.values()] : undefined;
}
