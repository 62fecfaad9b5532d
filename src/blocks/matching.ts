import type { Piece } from "../core/markdown.js";
import { groupBy, textOf } from "./queries.js";

const ALIKE = 0.4;
/** How far ahead an edited block is looked for, which keeps the work in proportion to the article. */
const LOOK_AHEAD = 20;

const wordsOf = ({ content }: Piece): Set<string> => new Set(content.toLowerCase().match(/[\p{L}\p{N}]+/gu));

function likeness(first: Set<string>, second: Set<string>): number {
  const [smaller, larger] = first.size < second.size ? [first, second] : [second, first];
  const shared = [...smaller].filter((word) => larger.has(word)).length;
  return (2 * shared) / (first.size + second.size || 1);
}

/** For each new piece, the index of the old one that it is, unchanged or edited in place. */
export function matchPieces(old: Piece[], pieces: Piece[]): (number | undefined)[] {
  const matches = matchUnchanged(old, pieces);
  const taken = new Set(matches);
  const freeRun = (from: number, step: number): number[] => {
    const run: number[] = [];
    for (let index = from; old[index] && !taken.has(index); index += step) run.push(index);
    for (const index of run) taken.add(index);
    return step > 0 ? run : run.reverse();
  };
  for (let start = 0; start < pieces.length; start++) {
    if (matches[start] !== undefined) continue;
    let end = start;
    while (end < pieces.length && matches[end] === undefined) end++;
    const following = freeRun((matches[start - 1] ?? -1) + 1, 1);
    const run = following.length > 0 ? following : freeRun((matches[end] ?? old.length) - 1, -1);
    const candidates = run.map((index) => old[index] as Piece);
    for (const [offset, found] of matchEdited(candidates, pieces.slice(start, end)).entries())
      matches[start + offset] = found === undefined ? undefined : run[found];
    start = end;
  }
  return matches;
}

/** The two ends are matched first, so that repeated blocks keep their own identities. */
function matchUnchanged(old: Piece[], pieces: Piece[]): (number | undefined)[] {
  const shorter = Math.min(old.length, pieces.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head]?.content === pieces[head]?.content) head++;
  while (head + tail < shorter && old.at(-1 - tail)?.content === pieces.at(-1 - tail)?.content) tail++;
  const middle = [...old.keys()].slice(head, old.length - tail).reverse();
  const byContent = groupBy(middle, (index) => old[index]?.content ?? "");
  return pieces.map(({ content }, index) => {
    if (index < head) return index;
    return index >= pieces.length - tail ? index + old.length - pieces.length : byContent.get(content)?.pop();
  });
}

function matchEdited(old: Piece[], pieces: Piece[]): (number | undefined)[] {
  if (old.length === 0) return [];
  const oldWords = old.map(wordsOf);
  const pairs = pieces.flatMap((piece, index) => {
    const words = wordsOf(piece);
    const first = Math.max(0, index - LOOK_AHEAD);
    return oldWords
      .slice(first, index + LOOK_AHEAD)
      .map((other, offset) => ({ index, found: first + offset, score: likeness(words, other) }))
      .filter(({ score, found }) => score >= ALIKE || (old.length === pieces.length && found === index));
  });
  const matches: (number | undefined)[] = pieces.map(() => undefined);
  const taken = new Set<number>();
  for (const { index, found } of pairs.sort((first, second) => second.score - first.score)) {
    if (matches[index] !== undefined || taken.has(found)) continue;
    matches[index] = found;
    taken.add(found);
  }
  return matches;
}

type Recut = { divided: Piece[]; stored: Piece[] };

/** The stretches where an article's blocks differ from its plain division, because of splits and merges. */
function recutsOf(stored: Piece[], divided: Piece[]): Recut[] {
  const recuts: Recut[] = [];
  let recut: Recut = { divided: [], stored: [] };
  let [storedAt, dividedAt, lead] = [0, 0, 0];
  while (storedAt < stored.length || dividedAt < divided.length) {
    const side = lead <= 0 ? "stored" : "divided";
    const piece = side === "stored" ? stored[storedAt++] : divided[dividedAt++];
    if (!piece) break;
    recut[side].push(piece);
    lead += (side === "stored" ? 1 : -1) * (piece.content.length + piece.separator_after.length);
    if (lead !== 0) continue;
    if (recut.stored.length + recut.divided.length > 2) recuts.push(recut);
    recut = { divided: [], stored: [] };
  }
  return recuts;
}

const endingWith = (pieces: Piece[], separator_after: string): Piece[] =>
  pieces.map((piece, index) => (index === pieces.length - 1 ? { ...piece, separator_after } : piece));

/** The new pieces, with the boundaries that were set by hand wherever their text has not changed. */
export function keepBoundaries(stored: Piece[], divided: Piece[], pieces: Piece[]): Piece[] {
  const recuts = groupBy(recutsOf(stored, divided).reverse(), (recut) => recut.divided[0]?.content ?? "");
  const kept: Piece[][] = [];
  for (let index = 0; index < pieces.length; ) {
    const waiting = recuts.get(pieces[index]?.content ?? "");
    const recut = waiting?.at(-1);
    const stretch = pieces.slice(index, index + (recut?.divided.length ?? 1));
    const restored = endingWith(recut?.stored ?? [], stretch.at(-1)?.separator_after ?? "");
    const fits = recut !== undefined && textOf(restored) === textOf(stretch);
    if (fits) waiting?.pop();
    kept.push(fits ? restored : stretch.slice(0, 1));
    index += fits ? stretch.length : 1;
  }
  return kept.flat();
}
