import type { Summary } from "../rows/catalog.js";
import { Bm25, type Fields } from "./bm25.js";
import { interpretQuery, literalQuery } from "./query.js";
import { fieldsOf, priorOf, rerankerFor } from "./ranking.js";
import { termsOf } from "./terms.js";

/** How many of the best matches are reranked. Reranking only raises scores, so any limit gives the same order. */
const SHORTLIST = 50;

/** Is given a row's summary too, which saves looking it up for each of many matches. */
type Accept = (key: string, source: Source) => boolean;

/** What a document was made from. It must not change, since deleting reads its terms again to save storing them. */
type Source = Summary | Fields;

const termsIn = (source: Source): Fields<string[]> =>
  (Array.isArray(source) ? source : fieldsOf(source)).map(termsOf) as Fields<string[]>;

/** Ranks in memory, so that both databases rank alike. Scores do not depend on the order of changes. */
export class SearchIndex {
  private readonly bm25 = new Bm25();
  private readonly numbers = new Map<string, number>();
  /** These three go by document number. A deleted document's prior is 0. */
  private keys: string[] = [];
  private sources: (Source | undefined)[] = [];
  private priors: number[] = [];
  private holdsProse = false;

  set(summary: Summary): void {
    this.add(summary.key, summary, priorOf(summary));
  }

  /** For an index of articles' blocks, which are found only by the words that they hold. */
  setFields(key: string, fields: Fields): void {
    this.holdsProse = true;
    this.add(key, fields, 1);
  }

  delete(key: string): void {
    const number = this.numbers.get(key);
    if (number === undefined) return;
    this.bm25.remove(termsIn(this.sources[number] as Source));
    this.numbers.delete(key);
    this.sources[number] = undefined;
    this.priors[number] = 0;
    if (this.keys.length > 2 * this.numbers.size) this.dropDeleted();
  }

  /** The best matches that `accept` lets through, best first. */
  search(text: string, limit: number, accept: Accept): Match[] {
    const query = (this.holdsProse ? literalQuery : interpretQuery)(text, this.bm25);
    const named = text.trim().toUpperCase();
    const scores = this.bm25.score(query.concepts);
    const matches = this.best(scores, Math.max(limit, SHORTLIST), accept);
    const boostOf = rerankerFor(query);
    for (const match of matches.slice(0, SHORTLIST)) {
      const source = this.sourceOf(match.key);
      if (!Array.isArray(source)) match.score *= boostOf(source);
    }
    const exact =
      this.numbers.has(named) && accept(named, this.sourceOf(named))
        ? [{ key: named, score: Number.MAX_VALUE }]
        : [];
    return [...exact, ...matches.filter(({ key }) => key !== named).sort(bestFirst)].slice(0, limit);
  }

  private sourceOf(key: string): Source {
    return this.sources[this.numbers.get(key) as number] as Source;
  }

  private best(scores: Float64Array, limit: number, accept: Accept): Match[] {
    const best = new Best(limit);
    for (let number = 0; number < scores.length; number++) {
      const score = (scores[number] as number) * (this.priors[number] as number);
      if (score === 0 || score < best.floor) continue;
      const key = this.keys[number] as string;
      if (accept(key, this.sources[number] as Source)) best.add({ key, score });
    }
    return best.sorted();
  }

  private add(key: string, source: Source, prior: number): void {
    this.delete(key);
    this.numbers.set(key, this.keys.length);
    this.keys.push(key);
    this.sources.push(source);
    this.priors.push(prior);
    this.bm25.add(termsIn(source));
  }

  private dropDeleted(): void {
    const { sources } = this;
    let next = 0;
    this.bm25.renumber(Int32Array.from(sources, (source) => (source ? next++ : -1)));
    const isLive = (_: unknown, number: number): boolean => sources[number] !== undefined;
    this.keys = this.keys.filter(isLive);
    this.priors = this.priors.filter(isLive);
    this.sources = sources.filter(isLive);
    for (const [number, key] of this.keys.entries()) this.numbers.set(key, number);
  }
}

interface Match {
  key: string;
  score: number;
}

const bestFirst = (a: Match, b: Match): number => b.score - a.score || (a.key < b.key ? -1 : 1);

/** Keeps the best few of many matches without sorting them all. */
class Best {
  private kept: Match[] = [];
  private worst?: Match;

  constructor(private readonly limit: number) {}

  /** No lower score can be among the best. */
  get floor(): number {
    return this.worst?.score ?? 0;
  }

  add(match: Match): void {
    if (this.worst && bestFirst(match, this.worst) > 0) return;
    if (this.kept.push(match) < 2 * this.limit) return;
    this.kept = this.sorted();
    this.worst = this.kept.at(-1);
  }

  sorted(): Match[] {
    return this.kept.sort(bestFirst).slice(0, this.limit);
  }
}
