import type { GrammarError } from "../../kernel/errors.js";
import { secondsFromNow } from "../../util/time.js";
import type { Dialect } from "./session.js";
import type { UpstreamHealth } from "./types.js";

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
