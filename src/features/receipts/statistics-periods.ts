import { type FailingRow, type Figures, type SavedTally, Tally } from "./tally.js";

export const PERIODS = ["hour", "day", "week"] as const;
export type Period = (typeof PERIODS)[number];

const DIVISIONS: Record<Period, { buckets: number; minutes: number }> = {
  hour: { buckets: 60, minutes: 1 },
  day: { buckets: 48, minutes: 30 },
  week: { buckets: 56, minutes: 180 },
};
const MOST_FAILING = 5;

export type Bucket = Figures & { at: string };
export type Statistics = Figures & {
  period: Period;
  since: string;
  bucket_seconds: number;
  buckets: Bucket[];
  failing: FailingRow[];
};
export type SavedPeriod = [bucket: number, tally: SavedTally][];

/** One period's tallies, by the number of their bucket since 1970. */
export class PeriodTallies {
  private readonly tallies: Map<number, Tally>;
  private readonly bucketMs: number;

  constructor(
    private readonly period: Period,
    saved: SavedPeriod = [],
  ) {
    this.bucketMs = DIVISIONS[period].minutes * 60_000;
    this.tallies = new Map(saved.map(([bucket, tally]) => [bucket, Tally.restore(tally)]));
  }

  get since(): string {
    return this.startOf(this.first);
  }

  add(at: number, addition: Tally): void {
    const bucket = Math.floor(at / this.bucketMs);
    if (bucket < this.first) return;
    const tally = this.tallies.get(bucket) ?? new Tally();
    this.tallies.set(bucket, tally);
    tally.add(addition);
  }

  forgetOld(): void {
    const { first, tallies } = this;
    for (const bucket of tallies.keys()) if (bucket < first) tallies.delete(bucket);
  }

  statistics(): Statistics {
    const { period, first, tallies } = this;
    const length = DIVISIONS[period].buckets;
    const shown = Array.from({ length }, (_, index) => tallies.get(first + index) ?? new Tally());
    const sum = new Tally();
    for (const tally of shown) sum.add(tally);
    return {
      period,
      since: this.startOf(first),
      bucket_seconds: this.bucketMs / 1000,
      ...sum.figures(),
      failing: sum.mostFailing(MOST_FAILING),
      buckets: shown.map((tally, index) => ({ at: this.startOf(first + index), ...tally.figures() })),
    };
  }

  saved(): SavedPeriod {
    return [...this.tallies].map(([bucket, tally]) => [bucket, tally.saved()]);
  }

  private get first(): number {
    return Math.floor(Date.now() / this.bucketMs) - DIVISIONS[this.period].buckets + 1;
  }

  private startOf(bucket: number): string {
    return new Date(bucket * this.bucketMs).toISOString();
  }
}
