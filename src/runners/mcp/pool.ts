import type { GrammarError } from "../../kernel/errors.js";
import { isLinkFailure } from "../../kernel/machines/failures.js";
import { now, secondsFromNow, sleep } from "../../util/time.js";
import type { Dialect } from "./connection.js";
import { upstreamFailed } from "./failures.js";
import type { Session } from "./session.js";
import type { Upstream, UpstreamHealth } from "./upstream.js";

const FULL_POLL_MS = 25;

/** A session's place in the pool, from before it opens until it has closed. */
export class PoolEntry {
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
  /** The entries that accept new calls. */
  private readonly byKey = new Map<string, PoolEntry>();
  private readonly all = new Set<PoolEntry>();

  constructor(private readonly size: number) {}

  get entries(): PoolEntry[] {
    return [...this.byKey.values()];
  }

  has(key: string): boolean {
    return this.byKey.has(key);
  }

  /** Counts the call at once, so that its session cannot be closed while it waits. The caller must `release` it. */
  async acquire(
    key: string,
    upstream: Upstream,
    signal: AbortSignal,
    open: (entry: PoolEntry) => Promise<Session>,
  ): Promise<PoolEntry> {
    while (!this.byKey.has(key) && this.all.size >= this.size) {
      const [longestIdle] = this.entries
        .filter(({ calls }) => calls === 0)
        .sort((a, b) => a.lastUsed - b.lastUsed);
      await (longestIdle ? this.close(longestIdle) : sleep(FULL_POLL_MS));
      signal.throwIfAborted();
    }
    let entry = this.byKey.get(key);
    if (!entry) {
      const fresh = new PoolEntry(key, upstream);
      this.byKey.set(key, fresh);
      this.all.add(fresh);
      fresh.opening = open(fresh).then((session) => (fresh.session = session));
      fresh.opening.catch(() => this.close(fresh));
      entry = fresh;
    }
    entry.calls++;
    return entry;
  }

  release(entry: PoolEntry): void {
    entry.calls--;
    entry.lastUsed = performance.now();
    if (this.byKey.get(entry.key) !== entry) this.retire(entry);
  }

  /** It takes no more calls, and closes once those in flight have ended. */
  retire(entry: PoolEntry): void {
    if (this.byKey.get(entry.key) === entry) this.byKey.delete(entry.key);
    if (entry.calls === 0) void this.close(entry);
  }

  close(
    entry: PoolEntry,
    reason: GrammarError = upstreamFailed(entry.upstream.name, "was stopped", true),
  ): Promise<void> {
    if (this.byKey.get(entry.key) === entry) this.byKey.delete(entry.key);
    entry.start.abort(reason);
    entry.closing ??= entry.opening
      .then((session) => session.close(reason))
      .catch(() => {})
      .finally(() => this.all.delete(entry));
    return entry.closing;
  }

  async closeAll(): Promise<void> {
    await Promise.all([...this.all].map((entry) => this.close(entry)));
  }
}

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 30_000;

/** One upstream's recent failures. Only a process backs off, since asking an address again costs little. */
export class Health {
  dialect?: Dialect;
  revision: string | null = null;
  lastError: string | null = null;
  lastOutput: string | null = null;
  answeredAt: string | null = null;
  private lastErrorAt: string | null = null;
  private failures = 0;
  /** By session, so that one account's bad secret does not hold back another's. */
  private readonly retries = new Map<string, { failures: number; at: number }>();

  constructor(private readonly isProcess: boolean) {}

  succeeded(sessionKey: string): void {
    this.failures = 0;
    this.retries.delete(sessionKey);
  }

  failed(sessionKey: string, error: GrammarError, output: string | null): void {
    // Once its machine is back, the next call should start it at once.
    if (isLinkFailure(error)) return;
    this.failures++;
    this.lastError = error.message;
    this.lastErrorAt = now();
    this.lastOutput = output;
    // A refusal to start it cost nothing, and its own words give the next step.
    if (!this.isProcess || error.code === "disabled") return;
    for (const [key, { at }] of this.retries)
      if (at < performance.now() - 10 * LONGEST_DELAY_MS) this.retries.delete(key);
    const failures = (this.retries.get(sessionKey)?.failures ?? 0) + 1;
    const delay = failures === 1 ? 0 : Math.min(FIRST_DELAY_MS * 2 ** (failures - 2), LONGEST_DELAY_MS);
    this.retries.set(sessionKey, { failures, at: performance.now() + delay });
  }

  waitMs(sessionKey: string): number {
    return Math.max(0, (this.retries.get(sessionKey)?.at ?? 0) - performance.now());
  }

  report(sessions: PoolEntry[]): UpstreamHealth {
    const waitMs = Math.max(0, ...[...this.retries.keys()].map((key) => this.waitMs(key)));
    const isRunning = sessions.some(({ isOpen, calls }) => isOpen && (this.isProcess || calls > 0));
    const working = isRunning ? "running" : sessions.some(({ isOpen }) => !isOpen) ? "starting" : "idle";
    return {
      state: this.failures > 0 ? "failing" : working,
      sessions: sessions.length,
      revision: this.revision,
      failures: this.failures,
      answered_at: this.answeredAt,
      last_error: this.lastError,
      last_error_at: this.lastErrorAt,
      last_output: this.lastOutput,
      retry_at: waitMs > 0 ? secondsFromNow(waitMs / 1000) : null,
    };
  }
}
