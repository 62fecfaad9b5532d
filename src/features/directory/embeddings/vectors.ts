import { GrammarError } from "../../../kernel/errors.js";

const MOST_DIMENSIONS = 8192;

/** An embedding quantised to one byte a dimension. Only its direction is kept. */
export type Vector = Int8Array;

export const badAnswer = (what: string): GrammarError =>
  new GrammarError(
    "upstream_error",
    `The embeddings model gave ${what}.`,
    "Check that --embeddings and --embeddings-model name a model that makes embeddings.",
  );

/** Checks a model's answer for `count` texts, and rounds it to bytes. */
export function vectorsOf(answer: unknown[], count: number, dimensions?: number): Vector[] {
  if (answer.length !== count) throw badAnswer(`${answer.length} vectors for ${count} texts`);
  let wanted = dimensions;
  return answer.map((numbers) => {
    if (!Array.isArray(numbers) || numbers.length > MOST_DIMENSIONS || !numbers.every(Number.isFinite))
      throw badAnswer(`something other than a list of up to ${MOST_DIMENSIONS} numbers`);
    wanted ??= numbers.length;
    if (numbers.length !== wanted) throw badAnswer(`${numbers.length} dimensions in place of ${wanted}`);
    const largest = Math.max(0, ...numbers.map(Math.abs));
    if (largest === 0) throw badAnswer("an empty vector");
    return Int8Array.from(numbers, (value) => Math.round((value / largest) * 127));
  });
}

/** The product of `vector` and the stretch of `others` that begins at `start`. */
function dot(vector: Vector, others: Int8Array, start = 0): number {
  let sum = 0;
  for (let at = 0; at < vector.length; at++)
    sum = (sum + (vector[at] as number) * (others[start + at] as number)) | 0;
  return sum;
}

export const lengthOf = (vector: Vector): number => Math.sqrt(dot(vector, vector));

/** Models differ widely in what cosine means "unrelated". A row's cosine with these measures that for any model. */
export const NONSENSE = [
  "qzxv jkwp",
  "asdfgh",
  "blorf snarg wibble",
  "zzzzzz",
  "xk7 q9z 3vv",
  "mrrgle",
  "lorem ipsum dolor",
  "hjkl uiop vbnm",
];

const SLOTS_IN_SLAB = 1024;

/** One model's vectors by row hash, packed into slabs so that growing copies nothing. */
export class VectorIndex {
  readonly dimensions: number;
  private readonly slots = new Map<string, number>();
  private readonly freeSlots: number[] = [];
  private readonly slabs: Int8Array[] = [];
  private readonly lengths: number[] = [];
  private readonly noises: number[] = [];
  private readonly probes: { vector: Vector; length: number }[];

  /** Takes the vectors of `NONSENSE`. */
  constructor(probes: Vector[]) {
    if (new Set(probes.map(String)).size === 1) throw badAnswer("the same vector for different texts");
    this.dimensions = (probes[0] as Vector).length;
    this.probes = probes.map((vector) => ({ vector, length: lengthOf(vector) }));
  }

  slotOf(hash: string): number | undefined {
    return this.slots.get(hash);
  }

  set(hash: string, vector: Vector): void {
    const slot = this.slots.get(hash) ?? this.freeSlots.pop() ?? this.lengths.length;
    if (slot === this.slabs.length * SLOTS_IN_SLAB)
      this.slabs.push(new Int8Array(SLOTS_IN_SLAB * this.dimensions));
    this.slabOf(slot).set(vector, this.startOf(slot));
    this.slots.set(hash, slot);
    this.lengths[slot] = lengthOf(vector);
    this.noises[slot] = Math.max(
      ...this.probes.map((probe) => this.cosine(slot, probe.vector, probe.length)),
    );
  }

  keepOnly(hashes: Set<string>): void {
    for (const [hash, slot] of this.slots) {
      if (hashes.has(hash)) continue;
      this.slots.delete(hash);
      this.freeSlots.push(slot);
    }
  }

  cosine(slot: number, vector: Vector, length: number): number {
    return dot(vector, this.slabOf(slot), this.startOf(slot)) / (length * (this.lengths[slot] as number));
  }

  /** The highest cosine that nonsense has with this row. */
  noise(slot: number): number {
    return this.noises[slot] as number;
  }

  private slabOf(slot: number): Int8Array {
    return this.slabs[Math.floor(slot / SLOTS_IN_SLAB)] as Int8Array;
  }

  private startOf(slot: number): number {
    return (slot % SLOTS_IN_SLAB) * this.dimensions;
  }
}
