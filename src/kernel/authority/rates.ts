import { LRUCache } from "lru-cache";

const WINDOW_MS = 60_000;

/**
 * Counts events by name, on this node, in windows of a minute that open with their first event. It goes by elapsed
 * time, since the time of day can step.
 */
export class RateCounter {
  private readonly windows = new LRUCache<string, { count: number; endsAt: number }>({ max: 50_000 });
  private lastEndsAt = Number.NEGATIVE_INFINITY;

  get hasOpenWindow(): boolean {
    return performance.now() < this.lastEndsAt;
  }

  /** The seconds until `name` may go on, or 0 while it is under its limit. */
  wait(name: string, perMinute: number): number {
    const window = this.windows.get(name);
    return window && window.count >= perMinute
      ? Math.max(0, Math.ceil((window.endsAt - performance.now()) / 1000))
      : 0;
  }

  count(name: string): void {
    const window = this.windows.get(name);
    if (window && window.endsAt > performance.now()) window.count++;
    else {
      this.lastEndsAt = performance.now() + WINDOW_MS;
      this.windows.set(name, { count: 1, endsAt: this.lastEndsAt });
    }
  }

  uncount(name: string): void {
    const window = this.windows.get(name);
    if (window && window.count > 0) window.count--;
  }
}

/** The name under which an address is limited. One IPv6 subscriber has a whole /64 to choose from. */
export function networkOf(address: string): string {
  if (!address.includes(":") || address.includes(".")) return address;
  const [before = [], after = []] = address.split("::").map((part) => part.split(":").filter(Boolean));
  const zeros = Array(Math.max(0, 8 - before.length - after.length)).fill("0");
  return `${[...before, ...zeros, ...after].slice(0, 4).join(":")}::/64`;
}
