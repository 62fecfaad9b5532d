import { LRUCache } from "lru-cache";
import { GrammarError } from "../errors.js";

const WHERE_CREDENTIALS_GO =
  "Send the owner key in the x-terminal-key header (`grammar key` prints it), or a token as Authorization: Bearer.";

export const unauthorized = (message: string, fix = WHERE_CREDENTIALS_GO): GrammarError =>
  new GrammarError("unauthorized", message, fix);

export const noCredential = (): GrammarError => unauthorized("This needs a credential.");

export const spentLink = (): GrammarError =>
  unauthorized("This sign-in link has been used, or has expired.", "Run `grammar open` for a new one.");

export const unfitForUrl = (reason: string): GrammarError =>
  new GrammarError(
    "scope_mismatch",
    `This token cannot be used in a URL: ${reason}.`,
    "Send it as Authorization: Bearer, or mint one with a ttl of at most 3600, scoped by row:, rows: or pfx: to nothing sensitive.",
  );

const WINDOW_MS = 60_000;

/** Counts events by name, on this node, in windows of a minute that open with their first event. */
export class RateCounter {
  private readonly windows = new LRUCache<string, { count: number; endsAt: number }>({ max: 50_000 });

  /** The seconds until `name` may go on, or 0 while it is under its limit. */
  wait(name: string, perMinute: number): number {
    const window = this.windows.get(name);
    return window && window.count >= perMinute
      ? Math.max(0, Math.ceil((window.endsAt - Date.now()) / 1000))
      : 0;
  }

  count(name: string): void {
    const window = this.windows.get(name);
    if (window && window.endsAt > Date.now()) window.count++;
    else this.windows.set(name, { count: 1, endsAt: Date.now() + WINDOW_MS });
  }
}

export const rateLimited = (message: string, seconds: number): GrammarError =>
  new GrammarError("rate_limited", message, `Wait ${seconds} seconds, then try again.`, {
    retry_after: seconds,
  });
