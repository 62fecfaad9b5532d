import { pack, unpack } from "./packing.js";
import { COUNT_BITS, grown, MAX_COUNT, Vocabulary } from "./vocabulary.js";

/** A row's key, WHAT, WHEN_TO_USE, arguments, and provider with job. */
export type Fields<Each = string> = [key: Each, what: Each, whenToUse: Each, args: Each, axes: Each];

/** One word of a query: the terms that may stand for it, each with its weight. A document scores by its best. */
export type Concept = Map<string, number>;

const WEIGHTS = [1.6, 2, 2, 1.5, 1.5];
const FIELDS = WEIGHTS.length;
const SATURATION = 1.8;
const LENGTH_EFFECT = 0.4;
/** Holding twice as many of the query's words multiplies a score by 2 to this power. */
const COVERAGE = { short: 0.35, long: 0.1 };

/** BM25F over numbered documents. Its statistics are whole numbers, so the order of changes cannot show. */
export class Bm25 {
  readonly vocabulary = new Vocabulary();
  private readonly totalLengths = WEIGHTS.map(() => 0);
  private lengths = new Uint32Array(FIELDS * 16);
  private live = 0;
  private next = 0;
  private scratch = scratchFor(0);
  /** For each term searched since the last change: how strongly each document in its posting holds it, up to 1. */
  private readonly saturations = new Map<string, Float32Array>();

  /** Documents are numbered from 0 as they come. */
  add(fields: Fields<string[]>): void {
    const document = this.next++;
    while (this.next * FIELDS > this.lengths.length) this.lengths = grown(this.lengths);
    for (const [field, terms] of fields.entries()) {
      this.lengths[document * FIELDS + field] = terms.length;
      for (const term of terms) this.vocabulary.add(term, document, field);
    }
    this.tally(document, 1);
  }

  /** Takes a document out of the statistics. Its number is still scored until `renumber` drops it. */
  remove(document: number): void {
    this.vocabulary.remove(document);
    this.tally(document, -1);
  }

  /** The lengths of the documents that `numbers` keeps. */
  storedLengths(numbers: Int32Array): string {
    const kept = new Uint32Array(numbers.length * FIELDS);
    let end = 0;
    for (let at = 0; at < kept.length; at++)
      if ((numbers[Math.floor(at / FIELDS)] as number) >= 0) kept[end++] = this.lengths[at] as number;
    return pack(kept.subarray(0, end));
  }

  /** Gives an empty index its documents. Their terms go to the vocabulary. */
  restoreLengths(stored: string): void {
    this.lengths = unpack(stored);
    this.next = this.lengths.length / FIELDS;
    for (let document = 0; document < this.next; document++) this.tally(document, 1);
  }

  /** `numbers` gives each document's new number, in the same order, or -1 for one that was removed. */
  renumber(numbers: Int32Array): void {
    this.vocabulary.renumber(numbers);
    this.saturations.clear();
    for (const [old, number] of numbers.entries())
      if (number >= 0) this.lengths.copyWithin(number * FIELDS, old * FIELDS, (old + 1) * FIELDS);
    this.next = this.live;
  }

  rarity(term: string): number {
    const count = this.vocabulary.count(term);
    return Math.log(1 + (this.live - count + 0.5) / (count + 0.5));
  }

  /** Each document's score by its number, 0 for no match. The next call reuses the array. */
  score(concepts: Concept[], isShort: boolean): Float64Array {
    if (this.scratch.scores.length < this.next) this.scratch = scratchFor(this.lengths.length / FIELDS);
    const scores = this.scratch.scores.subarray(0, this.next).fill(0);
    const held = this.scratch.held.fill(0);
    this.scratch.lastConcept.fill(0);
    for (const [index, concept] of concepts.entries())
      for (const [term, weight] of concept) this.scoreTerm(term, weight, index + 1);
    const power = isShort ? COVERAGE.short : COVERAGE.long;
    const bonuses = Float64Array.from({ length: concepts.length + 1 }, (_, count) => count ** power);
    return multiply(scores, held, bonuses);
  }

  private scoreTerm(term: string, weight: number, concept: number): void {
    const posting = this.vocabulary.postingOf(term);
    if (!posting) return;
    const { pairs, end } = posting;
    const saturations = this.saturations.get(term) ?? this.saturate(term, pairs, end);
    const { scores, best, lastConcept, held } = this.scratch;
    for (let at = 0; at < end; at += 2) {
      const document = pairs[at] as number;
      const score = weight * (saturations[at >> 1] as number);
      if (lastConcept[document] !== concept) {
        lastConcept[document] = concept;
        best[document] = 0;
        (held[document] as number)++;
      }
      const gain = score - (best[document] as number);
      if (gain <= 0) continue;
      (scores[document] as number) += gain;
      best[document] = score;
    }
  }

  private saturate(term: string, pairs: Uint32Array, end: number): Float32Array {
    const { lengths } = this;
    const slopes = this.totalLengths.map((total) => (LENGTH_EFFECT * this.live) / Math.max(total, 1));
    const saturations = new Float32Array(end / 2);
    for (let at = 0; at < end; at += 2) {
      const document = pairs[at] as number;
      let frequency = 0;
      for (let packed = pairs[at + 1] as number, field = 0; packed > 0; packed >>= COUNT_BITS, field++) {
        const count = packed & MAX_COUNT;
        if (count === 0) continue;
        const length = (slopes[field] as number) * (lengths[document * FIELDS + field] as number);
        frequency += ((WEIGHTS[field] as number) * count) / (1 - LENGTH_EFFECT + length);
      }
      saturations[at >> 1] = frequency / (SATURATION + frequency);
    }
    this.saturations.set(term, saturations);
    return saturations;
  }

  private tally(document: number, sign: number): void {
    if (this.saturations.size > 0) this.saturations.clear();
    this.live += sign;
    for (let field = 0; field < FIELDS; field++)
      (this.totalLengths[field] as number) += sign * (this.lengths[document * FIELDS + field] as number);
  }
}

function multiply(scores: Float64Array, held: Uint8Array, bonuses: Float64Array): Float64Array {
  for (let document = 0; document < scores.length; document++)
    (scores[document] as number) *= bonuses[held[document] as number] as number;
  return scores;
}

/** For each document: its score, its best for the concept that it last matched, and how many it has matched. */
const scratchFor = (documents: number) => ({
  scores: new Float64Array(Math.ceil(documents)),
  best: new Float64Array(Math.ceil(documents)),
  lastConcept: new Uint8Array(Math.ceil(documents)),
  held: new Uint8Array(Math.ceil(documents)),
});
