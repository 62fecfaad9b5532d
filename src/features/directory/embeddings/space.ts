import { dot, junk, lengthOf, type Vector } from "./vector.js";

/** Models differ widely in what cosine means "unrelated". How near these come to a row shows it for any model. */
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
export class Space {
  readonly dimensions: number;
  private readonly slots = new Map<string, number>();
  private readonly freeSlots: number[] = [];
  private readonly slabs: Int8Array[] = [];
  private readonly lengths: number[] = [];
  private readonly noises: number[] = [];
  private readonly probes: { vector: Vector; length: number }[];

  /** Takes the vectors of `NONSENSE`. */
  constructor(probes: Vector[]) {
    if (new Set(probes.map(String)).size === 1) throw junk("the same vector for different texts");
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
