import type { GrammarError } from "../../kernel/errors.js";
import { secondsFromNow, sleep } from "../../util/time.js";
import { wentAway } from "./failures.js";
import type { Dialect, Session } from "./session.js";
import type { Upstream, UpstreamHealth } from "./upstream.js";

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

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 30_000;

/** How one upstream has fared. Only a process backs off: asking an address again costs little. */
export class Health {
  dialect?: Dialect;
  revision: string | null = null;
  lastError: string | null = null;
  lastOutput: string | null = null;
  private failures = 0;
  /** By session, so that one account's bad secret does not hold back another's. */
  private readonly retries = new Map<string, { failures: number; at: number }>();

  constructor(private readonly backsOff: boolean) {}

  succeeded(sessionKey: string): void {
    this.failures = 0;
    this.retries.delete(sessionKey);
  }

  failed(sessionKey: string, error: GrammarError, output: string | null): void {
    this.failures++;
    this.lastError = error.message;
    this.lastOutput = output;
    if (!this.backsOff) return;
    for (const [key, { at }] of this.retries)
      if (at < Date.now() - 10 * LONGEST_DELAY_MS) this.retries.delete(key);
    const failures = (this.retries.get(sessionKey)?.failures ?? 0) + 1;
    const delay = failures === 1 ? 0 : Math.min(FIRST_DELAY_MS * 2 ** (failures - 2), LONGEST_DELAY_MS);
    this.retries.set(sessionKey, { failures, at: Date.now() + delay });
  }

  waitMs(sessionKey: string): number {
    return Math.max(0, (this.retries.get(sessionKey)?.at ?? 0) - Date.now());
  }

  report(sessions: { isOpen: boolean }[]): UpstreamHealth {
    const waitMs = Math.max(0, ...[...this.retries.keys()].map((key) => this.waitMs(key)));
    const working = sessions.some(({ isOpen }) => isOpen)
      ? "running"
      : sessions.length > 0
        ? "starting"
        : "idle";
    return {
      state: this.failures > 0 ? "failing" : working,
      sessions: sessions.length,
      revision: this.revision,
      failures: this.failures,
      last_error: this.lastError,
      last_output: this.lastOutput,
      retry_at: waitMs > 0 ? secondsFromNow(waitMs / 1000) : null,
    };
  }
}
