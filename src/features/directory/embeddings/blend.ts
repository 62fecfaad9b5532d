import type { Summary } from "../../../kernel/rows/catalog.js";
import { worthOfProvider } from "../../../kernel/search/ranking.js";
import { nextTurn } from "../../../util/pace.js";
import type { Space } from "./space.js";
import { lengthOf, type Vector } from "./vector.js";

const MEANING_WEIGHT = 0.6;
/** With no word in common, a row must be nearer to the query than to nonsense, by this share of the way to a cosine of 1. */
const CLEAR_OF_NOISE = 0.2;
/** Other callers get a turn after this many products. */
const PRODUCTS_IN_TURN = 2_000_000;

export type Scored = { summary: Summary; score: number };
type Near = { summary: Summary; cosine: number; noise: number };

/** The cosine with the query of each accepted row that has a vector. */
export async function nearness(
  space: Space,
  query: Vector,
  rows: Summary[],
  accept: (summary: Summary) => boolean,
): Promise<Near[]> {
  const length = lengthOf(query);
  const rowsInTurn = Math.ceil(PRODUCTS_IN_TURN / space.dimensions);
  const near: Near[] = [];
  for (const summary of rows) {
    const slot = space.slotOf(summary.hash);
    if (slot === undefined || !accept(summary)) continue;
    near.push({ summary, cosine: space.cosine(slot, query, length), noise: space.noise(slot) });
    if (near.length % rowsInTurn === 0) await nextTurn();
  }
  return near;
}

/** A weighted sum of word scores and cosines, scaled so that the best is 1 and an unrelated row 0. `words` come best first. */
export function blend(words: Scored[], near: Near[], limit: number): Summary[] {
  const topWords = words[0]?.score || 1;
  // A row that has no vector yet keeps its word score whole.
  const blended = new Map(
    words.map(({ summary, score }) => [summary.key, { summary, score: score / topWords }]),
  );
  let [cosines, noises, highest] = [0, 0, -1];
  for (const { cosine, noise } of near) {
    cosines += cosine;
    noises += noise;
    highest = Math.max(highest, cosine, noise);
  }
  // The average row is unrelated, unless filters have left only good ones.
  const unrelated = Math.min(cosines, noises) / near.length;
  const margin = words.length > 0 ? 0 : CLEAR_OF_NOISE;
  const best: Scored[] = [];
  for (const { summary, cosine, noise } of near) {
    const share = Math.max(0, cosine - unrelated) / (highest - unrelated || 1);
    const score = MEANING_WEIGHT * share * worthOfProvider(summary.provider);
    const worded = blended.get(summary.key);
    if (worded) worded.score = score + (1 - MEANING_WEIGHT) * worded.score;
    else if (cosine > noise + margin * (1 - noise)) keepBest(best, { summary, score }, limit);
  }
  for (const worded of blended.values()) keepBest(best, worded, limit);
  return best.map(({ summary }) => summary);
}

function keepBest(best: Scored[], found: Scored, limit: number): void {
  let at = best.length;
  while (at > 0 && (best[at - 1] as Scored).score < found.score) at--;
  if (at === limit) return;
  best.splice(at, 0, found);
  if (best.length > limit) best.pop();
}
