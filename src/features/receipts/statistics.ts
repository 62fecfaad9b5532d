import { readHead } from "../../kernel/ledger/chain.js";
import { readSetting, writeSetting } from "../../kernel/store/queries.js";
import type { ReceiptRecord } from "../../kernel/store/schema.js";
import type { Database, Store } from "../../kernel/store/store.js";
import { nextTurn } from "../../util/time.js";
import { type Period, PeriodTallies, type SavedPeriod, type Statistics, Tally } from "./tally.js";

const SETTING = "statistics";
/** What was saved in another format is counted afresh. */
const FORMAT = 2;
const STEP = 500;
/** Fewer entries than this are quicker to count than to save or load. */
const FEW = 5000;
const MINUTE_CHARS = "2030-01-01T12:00".length;
const COLUMNS = ["first_seq", "at", "actor", "usage", "key", "state", "error", "ms"] as const;

type Counted = Pick<ReceiptRecord, (typeof COLUMNS)[number]>;
type Saved = { format?: number; through: number; unended: number[] } & Record<Period, SavedPeriod>;

const periodsOf = (saved?: Saved): Record<Period, PeriodTallies> => ({
  hour: new PeriodTallies("hour", saved?.hour),
  day: new PeriodTallies("day", saved?.day),
  week: new PeriodTallies("week", saved?.week),
});

/**
 * The figures of every period, kept between requests. Receipts commit in the order of their first entries, so
 * an update reads only those that are new, and those that had not ended when it last looked. The saved state is
 * complete, so any node may replace it or resume from it.
 */
export class RunningStatistics {
  private periods = periodsOf();
  private unended = new Set<number>();
  private countedThrough = 0;
  private savedThrough = 0;
  private isStopped = false;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly store: Store) {}

  read(period: Period): Promise<Statistics> {
    return this.serially(async (head) => {
      await this.update(head, () => true);
      return this.periods[period].statistics();
    });
  }

  /** A chore, after which no request has much left to count, even on a node that has just started. */
  keepUp(): Promise<void> {
    return this.serially(async (head) => {
      if (head - this.countedThrough >= FEW) await this.loadIfAhead();
      if (head - this.savedThrough < FEW) return;
      await this.update(head, () => !this.isStopped);
      if (this.countedThrough - this.savedThrough >= FEW) await this.save();
    });
  }

  /** Cuts the chore short. What it has counted is saved. */
  stop(): void {
    this.isStopped = true;
  }

  /** Updates run one at a time, or two would count the same receipts. */
  private serially<Result>(work: (head: number) => Promise<Result>): Promise<Result> {
    const result = this.queue.then(async () => work((await readHead(this.store.db)).seq));
    this.queue = result.catch(() => {});
    return result;
  }

  private async update(head: number, isWanted: () => boolean): Promise<void> {
    const { db } = this.store;
    if (head - this.countedThrough >= FEW) await this.loadIfAhead();
    const receipts = db.selectFrom("receipts").select(COLUMNS).where("preview", "=", 0).orderBy("first_seq");
    for (const seqs = [...this.unended]; seqs.length > 0; await nextTurn())
      this.count(await receipts.where("first_seq", "in", seqs.splice(0, STEP)).execute());
    this.countedThrough = await lastSeqBefore(db, this.periods.week.since, this.countedThrough, head);
    for (; this.countedThrough < head && isWanted(); await nextTurn()) {
      const through = Math.min(head, this.countedThrough + STEP);
      this.count(
        await receipts
          .where("first_seq", ">", this.countedThrough)
          .where("first_seq", "<=", through)
          .execute(),
      );
      this.countedThrough = through;
    }
    for (const period of Object.values(this.periods)) period.forgetOld();
  }

  private count(receipts: Counted[]): void {
    const minutes = new Map<string, Tally>();
    for (const receipt of receipts) {
      const minute = receipt.at.slice(0, MINUTE_CHARS);
      const tally = minutes.get(minute) ?? new Tally();
      minutes.set(minute, tally);
      if (!this.unended.delete(receipt.first_seq)) tally.addCall(receipt.actor);
      if (receipt.state === "pending" || receipt.state === "running") this.unended.add(receipt.first_seq);
      else tally.addOutcome(receipt);
    }
    for (const [minute, tally] of minutes)
      for (const period of Object.values(this.periods)) period.add(Date.parse(`${minute}Z`), tally);
  }

  private async loadIfAhead(): Promise<void> {
    const saved: Saved | null = JSON.parse((await readSetting(this.store.db, SETTING)) ?? "null");
    if (saved?.format !== FORMAT || saved.through <= this.countedThrough) return;
    this.periods = periodsOf(saved);
    this.unended = new Set(saved.unended);
    this.countedThrough = saved.through;
    this.savedThrough = saved.through;
  }

  private async save(): Promise<void> {
    const { hour, day, week } = this.periods;
    const saved: Saved = {
      format: FORMAT,
      through: this.countedThrough,
      unended: [...this.unended],
      hour: hour.saved(),
      day: day.saved(),
      week: week.saved(),
    };
    const value = JSON.stringify(saved);
    await this.store.transaction(({ db }) => writeSetting(db, SETTING, value));
    this.savedThrough = saved.through;
  }
}

/** Entries are in order of time, so the chain can be bisected. */
async function lastSeqBefore(db: Database, time: string, low: number, high: number): Promise<number> {
  if (low >= high) return low;
  const middle = Math.ceil((low + high) / 2);
  const entry = await db.selectFrom("audit").select("at").where("seq", "=", middle).executeTakeFirst();
  return entry && entry.at < time
    ? lastSeqBefore(db, time, middle, high)
    : lastSeqBefore(db, time, low, middle - 1);
}
