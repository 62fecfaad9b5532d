import { LRUCache } from "lru-cache";
import { pacer } from "../../util/time.js";
import type { Summary } from "../rows/catalog.js";
import { Bm25, type Fields } from "./bm25.js";
import { interpretQuery, literalQuery } from "./query.js";
import { fieldsOf, priorOf } from "./ranking.js";
import { type Profile, profileOf, rerankerFor } from "./reranking.js";
import { termsOf } from "./terms.js";

/** How many of the best matches are reranked. Reranking only raises scores, so any limit gives the same order. */
const SHORTLIST = 100;
const MOST_PROFILES = 8000;
/** Looking at the clock costs more than restoring one document or term. */
const STEPS_PER_PACE = 256;

/** Is given a row's summary too, which saves looking it up for each of many matches. */
type Accept = (key: string, summary: Summary | undefined) => boolean;

/** An index as it was at one moment, without its deleted documents. */
export interface Snapshot {
  summaries: Summary[];
  lengths: string;
  postings: Iterable<[term: string, posting: string]>;
}

/**
 * @reference format Search ranking
 * Search needs no model. If a row is hard to find, put the words that people use in its WHEN_TO_USE.
 *
 * An exact key comes first. Other rows are scored by BM25F over the key, WHAT, WHEN_TO_USE, arguments, provider and
 * job, with English stemming and identifiers split into words. At a discount, a word also matches a synonym (`erase`
 * finds `delete`), a longer word that it starts, a corrected spelling, a joined or split form (`web hook`), or what it
 * undoes (`unpin` finds `remove pin`). A date, month or weekday matches the word `date`. Numbers count for little, and
 * verbs for less than nouns. A query that matches nothing finds nothing. Rows that hold more of the query's words, or
 * are `core` or green, rank higher. Those that are `deep`, red, deprecated or the server's own rank lower.
 *
 * If a query starts with a verb, that says whether it asks to read, create, update or delete. A question or a bare noun
 * phrase asks to read. A plural, `all` or `list` then favours rows that give a collection, and a singular those that
 * give one item.
 *
 * A query of more than eight words is read as a chat message: filler and everyday words count for less, and spelling is
 * not corrected. Words such as `the` count towards the eight only if the query also holds `I`, `me`, `you` or `please`.
 * Only a query's 32 rarest words are used.
 *
 * The best 100 scores are then multiplied by `exp(Σ weight × sign)`. Each sign, from 0 to 1, measures something that
 * counting words misses, such as whether row and query agree on reading or writing. Short queries and chat messages
 * each have weights of their own, fitted by softmax regression on model-written queries.
 * [The source](../../src/kernel/search/reranking.ts) defines the signs and gives the steps, but the fitting script and
 * its queries are not in the repository. [Performance](../performance.md#search) has the results.
 *
 * Ranking happens in memory, so every database ranks alike. From 500 rows on, a copy of the index is stored for a quick
 * start, and several nodes share it. A damaged copy, or another version's, is ignored and replaced. If you edit the
 * `directory` table with SQL, stop the servers and run `delete from search_index` too.
 */

/** Ranks in memory, so that both databases rank alike. Scores do not depend on the order of changes. */
export class SearchIndex {
  private readonly bm25 = new Bm25();
  private readonly numbers = new Map<string, number>();
  /** These three go by document number. A deleted document's prior is 0. */
  private keys: string[] = [];
  private summaries: (Summary | undefined)[] = [];
  private priors: number[] = [];
  private readonly profiles = new LRUCache<Summary, Profile>({ max: MOST_PROFILES, memoMethod: profileOf });
  private holdsProse = false;
  private snapshots = 0;

  /** The index that a snapshot was taken of. */
  static async from({ summaries, lengths, postings }: Snapshot): Promise<SearchIndex> {
    const index = new SearchIndex();
    const pace = pacer();
    for (let at = 0; at < summaries.length; at++) {
      const summary = summaries[at] as Summary;
      index.append(summary.key, summary);
      if (at % STEPS_PER_PACE === 0) await pace();
    }
    index.bm25.restoreLengths(lengths);
    let filed = 0;
    for (const [term, posting] of postings) {
      index.bm25.vocabulary.file(term, posting);
      if (filed++ % STEPS_PER_PACE === 0) await pace();
    }
    return index;
  }

  /** Changes and searches may go on while `read` works, and the snapshot does not show them. */
  async withSnapshot<T>(read: (snapshot: Snapshot) => Promise<T>): Promise<T> {
    const numbers = this.numbersWithoutGaps();
    this.snapshots++;
    try {
      return await read({
        summaries: this.all(),
        lengths: this.bm25.storedLengths(numbers),
        postings: this.bm25.vocabulary.stored(numbers),
      });
    } finally {
      this.snapshots--;
    }
  }

  set(summary: Summary, args: string): void {
    this.add(summary.key, fieldsOf(summary, args), summary);
  }

  /** For an index of articles' blocks, which are found only by the words that they hold. */
  setFields(key: string, fields: Fields): void {
    this.holdsProse = true;
    this.add(key, fields);
  }

  delete(key: string): void {
    const number = this.numbers.get(key);
    if (number === undefined) return;
    this.bm25.remove(number);
    this.numbers.delete(key);
    this.summaries[number] = undefined;
    this.priors[number] = 0;
    // A snapshot reads the postings by their present numbers.
    if (this.keys.length > 2 * this.numbers.size && this.snapshots === 0) this.dropDeleted();
  }

  /** The best matches that `accept` lets through, best first. */
  search(text: string, limit: number, accept: Accept): Match[] {
    const query = (this.holdsProse ? literalQuery : interpretQuery)(text, this.bm25);
    const named = text.trim().toUpperCase();
    const scores = this.bm25.score(query.concepts, query.isShort);
    const matches = this.best(scores, Math.max(limit, SHORTLIST), accept);
    const boostOf = rerankerFor(query);
    for (const match of matches.slice(0, SHORTLIST)) {
      const summary = this.summaries[match.number];
      if (summary) match.score *= boostOf(this.profiles.memo(summary));
    }
    const exact =
      this.numbers.has(named) && accept(named, this.summaryOf(named))
        ? [{ key: named, score: Number.MAX_VALUE }]
        : [];
    const others = matches.filter(({ key }) => key !== named).sort(bestFirst);
    return [...exact, ...others].slice(0, limit).map(({ key, score }) => ({ key, score }));
  }

  all(): Summary[] {
    return this.summaries.filter((summary) => summary !== undefined);
  }

  summaryOf(key: string): Summary | undefined {
    return this.summaries[this.numbers.get(key) as number];
  }

  private best(scores: Float64Array, limit: number, accept: Accept): Numbered[] {
    const best = new Best(limit);
    for (let number = 0; number < scores.length; number++) {
      const score = (scores[number] as number) * (this.priors[number] as number);
      if (score === 0 || score < best.floor) continue;
      const key = this.keys[number] as string;
      if (accept(key, this.summaries[number])) best.add({ key, score, number });
    }
    return best.sorted();
  }

  private add(key: string, fields: Fields, summary?: Summary): void {
    this.delete(key);
    this.append(key, summary);
    this.bm25.add(fields.map(termsOf) as Fields<string[]>);
  }

  private append(key: string, summary: Summary | undefined): void {
    this.numbers.set(key, this.keys.length);
    this.keys.push(key);
    this.summaries.push(summary);
    this.priors.push(summary ? priorOf(summary) : 1);
  }

  /** Each document's number once the deleted ones are gone, or -1 for one of those. */
  private numbersWithoutGaps(): Int32Array {
    let next = 0;
    return new Int32Array(this.priors.map((prior) => (prior > 0 ? next++ : -1)));
  }

  private dropDeleted(): void {
    const numbers = this.numbersWithoutGaps();
    this.bm25.renumber(numbers);
    const isLive = (_: unknown, number: number): boolean => numbers[number] !== -1;
    this.keys = this.keys.filter(isLive);
    this.priors = this.priors.filter(isLive);
    this.summaries = this.summaries.filter(isLive);
    for (const [number, key] of this.keys.entries()) this.numbers.set(key, number);
  }
}

interface Match {
  key: string;
  score: number;
}

interface Numbered extends Match {
  number: number;
}

const bestFirst = (a: Match, b: Match): number => b.score - a.score || (a.key < b.key ? -1 : 1);

/** Keeps the best few of many matches without sorting them all. */
class Best {
  /** No lower score can be among the best. */
  floor = 0;
  private kept: Numbered[] = [];
  private prunesAt: number;

  constructor(private readonly limit: number) {
    this.prunesAt = 2 * limit;
  }

  add(match: Numbered): void {
    if (this.kept.push(match) >= this.prunesAt) this.prune();
  }

  sorted(): Numbered[] {
    this.prune();
    return this.kept.sort(bestFirst).slice(0, this.limit);
  }

  /** Bare numbers sort several times faster than matches do. Ties with the floor all stay. */
  private prune(): void {
    const scores = new Float64Array(this.kept.map(({ score }) => score)).sort();
    this.floor = scores[scores.length - this.limit] ?? 0;
    this.kept = this.kept.filter(({ score }) => score >= this.floor);
    this.prunesAt = 2 * this.kept.length;
  }
}
