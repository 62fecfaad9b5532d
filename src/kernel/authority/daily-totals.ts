import { now, secondsFromNow } from "../../util/time.js";
import type { Store } from "../store/store.js";

const DAY_MS = 24 * 60 * 60 * 1000;
/** Covers the difference between nodes' clocks, and a commit that was slow. */
const OVERLAP_SECONDS = 60;
const ROWS_AT_ONCE = 1000;

const today = (): number => Math.floor(Date.now() / DAY_MS);

export const secondsUntilTomorrow = (): number => Math.ceil((DAY_MS - (Date.now() % DAY_MS)) / 1000);

/** One day's counts on this node. */
class Day {
  readonly number = today();
  /** What all nodes had saved, when it was last read. */
  readonly saved = new Map<string, number>();
  readonly unsaved = new Map<string, number>();
  readFrom = "";
}

/** The bytes, or refusals, that each account has stored in this UTC day. Calls count in memory, and `sync` shares the counts. */
export class DailyTotals {
  private latest = new Day();

  constructor(private readonly store: Store) {}

  private get day(): Day {
    if (this.latest.number !== today()) this.latest = new Day();
    return this.latest;
  }

  get hasUnsaved(): boolean {
    return this.day.unsaved.size > 0;
  }

  of(account: string): number {
    const { saved, unsaved } = this.day;
    return (saved.get(account) ?? 0) + (unsaved.get(account) ?? 0);
  }

  add(account: string, bytes: number): void {
    const { unsaved } = this.day;
    unsaved.set(account, (unsaved.get(account) ?? 0) + bytes);
  }

  /** Saves this node's counts, and reads the others'. Two must not run at once. */
  async sync(): Promise<void> {
    const { day } = this;
    await this.save();
    const readFrom = secondsFromNow(-OVERLAP_SECONDS);
    const changed = await this.store.db
      .selectFrom("stored_bytes")
      .select(["account", "bytes"])
      .where("day", "=", day.number)
      .where("changed_at", ">=", day.readFrom)
      .execute();
    for (const { account, bytes } of changed) day.saved.set(account, bytes);
    day.readFrom = readFrom;
  }

  async save(): Promise<void> {
    const { number: day, saved, unsaved } = this.day;
    if (unsaved.size === 0) return;
    // In one order on every node, so that two cannot deadlock.
    const rows = [...unsaved]
      .sort(([one], [other]) => (one < other ? -1 : 1))
      .map(([account, bytes]) => ({ day, account, bytes, changed_at: now() }));
    await this.store.transaction(async ({ db }) => {
      for (let start = 0; start < rows.length; start += ROWS_AT_ONCE) {
        await db
          .insertInto("stored_bytes")
          .values(rows.slice(start, start + ROWS_AT_ONCE))
          .onConflict((conflict) =>
            conflict.columns(["day", "account"]).doUpdateSet((column) => ({
              bytes: column("stored_bytes.bytes", "+", column.ref("excluded.bytes")),
              changed_at: column.ref("excluded.changed_at"),
            })),
          )
          .execute();
      }
    });
    for (const { account, bytes } of rows) {
      saved.set(account, (saved.get(account) ?? 0) + bytes);
      const since = (unsaved.get(account) ?? 0) - bytes;
      if (since > 0) unsaved.set(account, since);
      else unsaved.delete(account);
    }
  }

  async forgetOldDays(): Promise<void> {
    await this.store.transaction(({ db }) =>
      db
        .deleteFrom("stored_bytes")
        .where("day", "<", today() - 1)
        .execute(),
    );
  }
}
