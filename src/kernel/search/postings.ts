/** A term's counts in a document's fields are packed into one integer. */
export const COUNT_BITS = 6;
export const MAX_COUNT = 2 ** COUNT_BITS - 1;

/** The documents that hold one term, as pairs of a document's number and its packed counts. */
export class Posting {
  pairs = new Uint32Array(2);
  end = 0;
  /** Deleted documents stay in `pairs` until `renumber`, but leave this count at once. */
  live = 0;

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

  /** Drops the documents whose new number is -1. */
  renumber(numbers: Int32Array): void {
    const { pairs, end } = this;
    this.end = 0;
    for (let at = 0; at < end; at += 2) {
      const number = numbers[pairs[at] as number] as number;
      if (number < 0) continue;
      pairs[this.end++] = number;
      pairs[this.end++] = pairs[at + 1] as number;
    }
  }
}

/** A copy about half as long again, and of even length. */
export function grown(numbers: Uint32Array): Uint32Array<ArrayBuffer> {
  const larger = new Uint32Array(numbers.length + 2 * Math.ceil(numbers.length / 4));
  larger.set(numbers);
  return larger;
}

export const SHORTEST_PREFIX = 3;
const LETTERS = /^\p{L}{4,}$/u;

/** Every term that a document holds. Words are also filed by their first letters, so a prefix needs no scan. */
export class Vocabulary {
  readonly postings = new Map<string, Posting>();
  private readonly byStart = new Map<string, Set<string>>();

  /** How many documents hold the term. */
  count(term: string): number {
    return this.postings.get(term)?.live ?? 0;
  }

  startingWith(prefix: string): string[] {
    const filed = this.byStart.get(prefix.slice(0, SHORTEST_PREFIX)) ?? [];
    return [...filed].filter((term) => term.startsWith(prefix));
  }

  add(term: string, document: number, field: number): void {
    let posting = this.postings.get(term);
    if (!posting) {
      posting = new Posting();
      this.postings.set(term, posting);
      const start = term.slice(0, SHORTEST_PREFIX);
      if (LETTERS.test(term)) this.byStart.set(start, (this.byStart.get(start) ?? new Set()).add(term));
    }
    posting.add(document, field);
  }

  /** One document fewer holds the term. */
  release(term: string): void {
    const posting = this.postings.get(term);
    if (!posting || --posting.live > 0) return;
    this.postings.delete(term);
    this.byStart.get(term.slice(0, SHORTEST_PREFIX))?.delete(term);
  }
}
