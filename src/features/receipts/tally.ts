import { parseStored } from "../../kernel/json.js";
import type { Usage } from "../../kernel/ledger/receipt-view.js";
import { isPaused } from "../../kernel/ledger/receipts.js";
import type { ReceiptRecord } from "../../kernel/store/schema.js";

type Figures = { calls: number; failures: number; p50_ms: number | null; p95_ms: number | null };
/** The key is empty for requests that were refused before they named a row. */
type FailingRow = { key: string; failures: number; last_error: string | null };
type ActorFigures = { actor: string; calls: number; failures: number; model_tokens: number };
type SavedTally = { actors: ActorFigures[]; failing: FailingRow[]; times: [ms: number, count: number][] };

export const FAILURE_STATES: ReceiptRecord["state"][] = ["failed", "interrupted"];

/** What a stretch of time's calls add up to. */
export class Tally {
  private readonly actors = new Map<string, ActorFigures>();
  private readonly failing = new Map<string, FailingRow>();
  /** How many calls took each time. Two significant figures keep it to a few hundred entries. */
  private readonly times = new Map<number, number>();

  static restore({ actors, failing, times }: SavedTally): Tally {
    const tally = new Tally();
    for (const figures of actors) tally.addToActor(figures);
    for (const row of failing) tally.addFailures(row);
    for (const [ms, count] of times) tally.addTime(ms, count);
    return tally;
  }

  saved(): SavedTally {
    return { actors: [...this.actors.values()], failing: [...this.failing.values()], times: [...this.times] };
  }

  /** Add them oldest first. */
  add({ actors, failing, times }: Tally): void {
    for (const figures of actors.values()) this.addToActor(figures);
    for (const row of failing.values()) this.addFailures(row);
    for (const [ms, count] of times) this.addTime(ms, count);
  }

  addCall(actor: string): void {
    this.addToActor({ actor, calls: 1, failures: 0, model_tokens: 0 });
  }

  addOutcome({
    key,
    actor,
    state,
    error,
    ms,
    usage,
  }: Pick<ReceiptRecord, "key" | "actor" | "state" | "error" | "ms" | "usage">): void {
    const failures = FAILURE_STATES.includes(state) && !isPaused({ error }) ? 1 : 0;
    if (failures > 0) this.addFailures({ key: key ?? "", failures, last_error: error });
    const { input_tokens = 0, output_tokens = 0 } = usage === null ? {} : parseStored<Partial<Usage>>(usage);
    this.addToActor({ actor, calls: 0, failures, model_tokens: input_tokens + output_tokens });
    if (ms !== null) this.addTime(Number(ms.toPrecision(2)), 1);
  }

  figures(): Figures {
    const times = [...this.times].sort(([first], [second]) => first - second);
    const timed = times.reduce((sum, [, count]) => sum + count, 0);
    const percentile = (percent: number): number | null => {
      let passed = 0;
      for (const [ms, count] of times) {
        passed += count;
        if (passed * 100 >= timed * percent) return ms;
      }
      return null;
    };
    const failures = [...this.failing.values()].reduce((sum, row) => sum + row.failures, 0);
    const calls = [...this.actors.values()].reduce((sum, actor) => sum + actor.calls, 0);
    return { calls, failures, p50_ms: percentile(50), p95_ms: percentile(95) };
  }

  mostFailing(limit: number): FailingRow[] {
    return [...this.failing.values()]
      .sort((first, second) => second.failures - first.failures || (first.key < second.key ? -1 : 1))
      .slice(0, limit);
  }

  busiest(limit: number): ActorFigures[] {
    return [...this.actors.values()]
      .sort((first, second) => second.calls - first.calls || (first.actor < second.actor ? -1 : 1))
      .slice(0, limit);
  }

  private addToActor({ actor, calls, failures, model_tokens }: ActorFigures): void {
    const sum = this.actors.get(actor) ?? { actor, calls: 0, failures: 0, model_tokens: 0 };
    sum.calls += calls;
    sum.failures += failures;
    sum.model_tokens += model_tokens;
    this.actors.set(actor, sum);
  }

  private addFailures(row: FailingRow): void {
    const earlier = this.failing.get(row.key)?.failures ?? 0;
    this.failing.set(row.key, { ...row, failures: earlier + row.failures });
  }

  private addTime(ms: number, count: number): void {
    this.times.set(ms, (this.times.get(ms) ?? 0) + count);
  }
}

export const PERIODS = ["hour", "day", "week"] as const;
export type Period = (typeof PERIODS)[number];

const DIVISIONS: Record<Period, { buckets: number; minutes: number }> = {
  hour: { buckets: 60, minutes: 1 },
  day: { buckets: 48, minutes: 30 },
  week: { buckets: 56, minutes: 180 },
};
const MOST_FAILING = 5;
const MOST_ACTORS = 500;

/** Where a period's first bucket starts. A list of the same period starts there too, so that the two agree. */
export const startOfPeriod = (period: Period): string => new PeriodTallies(period).since;

type Bucket = Figures & { at: string };
export type Statistics = Figures & {
  period: Period;
  since: string;
  bucket_seconds: number;
  buckets: Bucket[];
  failing: FailingRow[];
  /** The busiest first. */
  actors: ActorFigures[];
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
      actors: sum.busiest(MOST_ACTORS),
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
