import { pack, unpack } from "./packing.js";

/** A term's counts in a document's fields are packed into one integer. */
export const COUNT_BITS = 6;
export const MAX_COUNT = 2 ** COUNT_BITS - 1;

/** The documents that hold one term, as pairs of a document's number and its packed counts. */
class Posting {
  end = 0;
  /** How many of them were live when the vocabulary had seen `countedAt` removals. */
  live = 0;
  countedAt = -1;

  constructor(public pairs = new Uint32Array(2)) {}

  static fromText(text: string): Posting {
    const pairs = unpack(text);
    for (let at = 2; at < pairs.length; at += 2) (pairs[at] as number) += pairs[at - 2] as number;
    return Object.assign(new Posting(pairs), { end: pairs.length });
  }

  /** Under new numbers, each written as its distance from the one before. It is empty if no document is left. */
  toText(numbers: Int32Array): string {
    const copy = Object.assign(new Posting(this.pairs.slice(0, this.end)), { end: this.end });
    copy.renumber(numbers);
    const { pairs, end } = copy;
    for (let at = end - 2; at > 0; at -= 2) (pairs[at] as number) -= pairs[at - 2] as number;
    return pack(pairs.subarray(0, end));
  }

  /** Counts one use of the term. Documents come in order. */
  add(document: number, field: number): void {
    if (this.end === 0 || this.pairs[this.end - 2] !== document) {
      if (this.end === this.pairs.length) this.pairs = grown(this.pairs);
      this.pairs[this.end++] = document;
      this.pairs[this.end++] = 0;
      this.live++;
    }
    const counts = this.pairs[this.end - 1] as number;
    const shift = field * COUNT_BITS;
    if (((counts >> shift) & MAX_COUNT) < MAX_COUNT) this.pairs[this.end - 1] = counts + (1 << shift);
  }

  /** Drops the documents whose new number is -1, or that have none. */
  renumber(numbers: Int32Array): void {
    const { pairs, end } = this;
    this.end = 0;
    for (let at = 0; at < end; at += 2) {
      const number = numbers[pairs[at] as number] ?? -1;
      if (number < 0) continue;
      pairs[this.end++] = number;
      pairs[this.end++] = pairs[at + 1] as number;
    }
  }
}

/** A longer copy: by about half, and by an even number. */
export function grown(numbers: Uint32Array): Uint32Array<ArrayBuffer> {
  const larger = new Uint32Array(numbers.length + 2 * Math.ceil((numbers.length + 1) / 4));
  larger.set(numbers);
  return larger;
}

export const SHORTEST_PREFIX = 3;
const LETTERS = /^\p{L}{4,}$/u;

/** Every term that a document holds. Words are also filed by their first letters, so a prefix needs no scan. */
export class Vocabulary {
  /** A stored posting stays text until its term is first used. */
  private readonly postings = new Map<string, Posting | string>();
  private readonly byStart = new Map<string, Set<string>>();
  /** 1 for each document that was removed, and that stays in the postings until `renumber`. */
  private removed = new Uint32Array(0);
  private removals = 0;

  postingOf(term: string): Posting | undefined {
    const known = this.postings.get(term);
    if (typeof known !== "string") return known;
    const posting = Posting.fromText(known);
    this.postings.set(term, posting);
    return posting;
  }

  /** How many documents hold the term. Counting when asked means that a removal need not know its terms. */
  count(term: string): number {
    const posting = this.postingOf(term);
    if (!posting) return 0;
    if (posting.countedAt !== this.removals) {
      const { pairs, end } = posting;
      const { removed } = this;
      let live = end / 2;
      for (let at = 0; at < end && (pairs[at] as number) < removed.length; at += 2)
        live -= removed[pairs[at] as number] as number;
      posting.live = live;
      posting.countedAt = this.removals;
    }
    return posting.live;
  }

  startingWith(prefix: string): string[] {
    const filed = this.byStart.get(prefix.slice(0, SHORTEST_PREFIX)) ?? [];
    return [...filed].filter((term) => term.startsWith(prefix) && this.count(term) > 0);
  }

  add(term: string, document: number, field: number): void {
    let posting = this.postingOf(term);
    if (!posting) {
      posting = new Posting();
      this.file(term, posting);
    }
    posting.add(document, field);
  }

  file(term: string, posting: Posting | string): void {
    this.postings.set(term, posting);
    const start = term.slice(0, SHORTEST_PREFIX);
    if (LETTERS.test(term)) this.byStart.set(start, (this.byStart.get(start) ?? new Set()).add(term));
  }

  remove(document: number): void {
    while (document >= this.removed.length) this.removed = grown(this.removed);
    this.removed[document] = 1;
    this.removals++;
  }

  renumber(numbers: Int32Array): void {
    for (const term of this.postings.keys()) {
      const posting = this.postingOf(term) as Posting;
      posting.renumber(numbers);
      if (posting.end > 0) continue;
      this.postings.delete(term);
      this.byStart.get(term.slice(0, SHORTEST_PREFIX))?.delete(term);
    }
    this.removed = new Uint32Array(0);
  }

  /** Each term with its posting, as `file` takes them, for the documents that `numbers` keeps. */
  *stored(numbers: Int32Array): Generator<[term: string, posting: string]> {
    for (const [term, known] of this.postings) {
      const text = (typeof known === "string" ? Posting.fromText(known) : known).toText(numbers);
      if (text !== "") yield [term, text];
    }
  }
}
