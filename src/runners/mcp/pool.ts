import type { GrammarError } from "../../kernel/errors.js";
import { sleep } from "../../util/time.js";
import { wentAway } from "./failures.js";
import type { Session } from "./session.js";
import type { Upstream } from "./target.js";

const FULL_POLL_MS = 25;

/** A session's place in the pool, from before it opens until it has closed. */
export class Seat {
  calls = 0;
  /** Calls in a row that ran out of time. */
  timeouts = 0;
  lastUsed = performance.now();
  session?: Session;
  opening!: Promise<Session>;
  closing?: Promise<void>;
  readonly start = new AbortController();

  constructor(
    readonly key: string,
    readonly upstream: Upstream,
  ) {}

  get isOpen(): boolean {
    return this.session !== undefined;
  }
}

/** Holds a bounded number of sessions, and makes room by closing the one that has been idle longest. */
export class Pool {
  /** Those that take new calls. */
  private readonly byKey = new Map<string, Seat>();
  private readonly all = new Set<Seat>();

  constructor(private readonly size: number) {}

  get seats(): Seat[] {
    return [...this.byKey.values()];
  }

  has(key: string): boolean {
    return this.byKey.has(key);
  }

  /** Counts the caller in at once, so that the seat cannot be closed under it. It must `leave`. */
  async take(
    key: string,
    upstream: Upstream,
    signal: AbortSignal,
    open: (seat: Seat) => Promise<Session>,
  ): Promise<Seat> {
    while (!this.byKey.has(key) && this.all.size >= this.size) {
      const [longestIdle] = this.seats
        .filter(({ calls }) => calls === 0)
        .sort((a, b) => a.lastUsed - b.lastUsed);
      await (longestIdle ? this.close(longestIdle) : sleep(FULL_POLL_MS));
      signal.throwIfAborted();
    }
    let seat = this.byKey.get(key);
    if (!seat) {
      const fresh = new Seat(key, upstream);
      this.byKey.set(key, fresh);
      this.all.add(fresh);
      fresh.opening = open(fresh).then((session) => (fresh.session = session));
      fresh.opening.catch(() => this.close(fresh));
      seat = fresh;
    }
    seat.calls++;
    return seat;
  }

  leave(seat: Seat): void {
    seat.calls--;
    seat.lastUsed = performance.now();
    if (this.byKey.get(seat.key) !== seat) this.retire(seat);
  }

  /** It takes no more calls, and closes once those in flight have ended. */
  retire(seat: Seat): void {
    if (this.byKey.get(seat.key) === seat) this.byKey.delete(seat.key);
    if (seat.calls === 0) void this.close(seat);
  }

  close(seat: Seat, reason: GrammarError = wentAway(seat.upstream.name, "was stopped", true)): Promise<void> {
    if (this.byKey.get(seat.key) === seat) this.byKey.delete(seat.key);
    seat.start.abort(reason);
    seat.closing ??= seat.opening
      .then((session) => session.close(reason))
      .catch(() => {})
      .finally(() => this.all.delete(seat));
    return seat.closing;
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.all].map((seat) => this.close(seat)));
  }
}
