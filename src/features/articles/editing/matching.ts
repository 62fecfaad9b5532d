import type { Piece } from "../../../kernel/host/markdown.js";
import { groupBy } from "../queries.js";

const MIN_SIMILARITY = 0.4;
/** How far from its place an edited block is looked for, which keeps the work in proportion to the article. */
const SEARCH_RADIUS = 20;
/** In a short run it is looked for further, up to about this many comparisons in all. */
const COMPARISONS = 10_000;

/** Scripts that put no space between words, whose characters are compared instead. */
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/gu;

const wordsOf = ({ content }: Piece): Set<string> =>
  new Set(
    content
      .toLowerCase()
      .replace(UNSPACED, " $& ")
      .match(/[\p{L}\p{N}]+/gu),
  );

function similarity(first: Set<string>, second: Set<string>): number {
  const [smaller, larger] = first.size < second.size ? [first, second] : [second, first];
  const shared = [...smaller].filter((word) => larger.has(word)).length;
  return (2 * shared) / (first.size + second.size || 1);
}

/**
 * For each new piece, the index of the old piece whose id it keeps, because it is unchanged or was edited in
 * place.
 */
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
  const reach = Math.max(SEARCH_RADIUS, Math.floor(COMPARISONS / pieces.length));
  const indexes = [...old.keys()];
  const around = (place: number): number[] =>
    indexes.slice(Math.max(0, place - reach), Math.max(0, place + reach));
  const pairs = pieces.flatMap((piece, index) => {
    const words = wordsOf(piece);
    // Its place is counted from both ends of the run, since blocks may have come or gone on either side.
    return [...new Set([...around(index), ...around(index + old.length - pieces.length)])]
      .map((found) => ({ index, found, score: similarity(words, oldWords[found] as Set<string>) }))
      .filter(
        ({ score, found }) => score >= MIN_SIMILARITY || (old.length === pieces.length && found === index),
      );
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
