import type { ReceiptRecord } from "../../kernel/store/schema.js";

export type Figures = { calls: number; failures: number; p50_ms: number | null; p95_ms: number | null };
/** The key is empty for requests that were refused before they named a row. */
export type FailingRow = { key: string; failures: number; last_error: string | null };
export type SavedTally = { calls: number; failing: FailingRow[]; times: [ms: number, count: number][] };

/** What a stretch of time's calls add up to. */
export class Tally {
  calls = 0;
  private readonly failing = new Map<string, FailingRow>();
  /** How many calls took each time. Two significant figures keep it to a few hundred entries. */
  private readonly times = new Map<number, number>();

  static restore({ calls, failing, times }: SavedTally): Tally {
    const tally = new Tally();
    tally.calls = calls;
    for (const row of failing) tally.addFailures(row);
    for (const [ms, count] of times) tally.addTime(ms, count);
    return tally;
  }

  saved(): SavedTally {
    return { calls: this.calls, failing: [...this.failing.values()], times: [...this.times] };
  }

  /** Add them oldest first. */
  add({ calls, failing, times }: Tally): void {
    this.calls += calls;
    for (const row of failing.values()) this.addFailures(row);
    for (const [ms, count] of times) this.addTime(ms, count);
  }

  addOutcome({ key, state, error, ms }: Pick<ReceiptRecord, "key" | "state" | "error" | "ms">): void {
    if (state === "failed" || state === "interrupted")
      this.addFailures({ key: key ?? "", failures: 1, last_error: error });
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
    return { calls: this.calls, failures, p50_ms: percentile(50), p95_ms: percentile(95) };
  }

  mostFailing(limit: number): FailingRow[] {
    return [...this.failing.values()]
      .sort((first, second) => second.failures - first.failures || (first.key < second.key ? -1 : 1))
      .slice(0, limit);
  }

  private addFailures(row: FailingRow): void {
    const earlier = this.failing.get(row.key)?.failures ?? 0;
    this.failing.set(row.key, { ...row, failures: earlier + row.failures });
  }

  private addTime(ms: number, count: number): void {
    this.times.set(ms, (this.times.get(ms) ?? 0) + count);
  }
}
