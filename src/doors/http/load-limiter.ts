import { networkOf } from "../../kernel/authority/rates.js";
import { OWNER_ACTOR } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { type LimitName, type Limits, smallBodyBytes } from "../../kernel/limits.js";

interface Load {
  requests: number;
  bytes: number;
}

/** Kept above the limits, so that the owner can still revoke the token that fills the server. */
const OWNER_RESERVE: Load = { requests: 16, bytes: 1024 * 1024 };
const NOTHING: Load = { requests: 0, bytes: 0 };

/** A refusal because too much is in flight. It gets no receipt, since writing one would add to the load. */
export class Overloaded extends GrammarError {
  constructor(code: "unavailable" | "rate_limited", message: string, limit: LimitName, maximum: number) {
    const fix = `Nothing ran. Try again in a second, or ask the owner to raise it with --limit ${limit}=N.`;
    super(code, `${message} the limit ${limit} (${maximum}).`, fix, { limit, maximum, retry_after: 1 });
  }
}

/** An address can come from a proxy's header, so it must not be able to spell an actor. */
const VISITOR = "from ";
export const visitorAt = (address: string): string => VISITOR + networkOf(address);
export const isVisitor = (holder: string): boolean => holder.startsWith(VISITOR);

/** The part of each limit that the requests counted under a name may use. */
interface Share {
  name: string;
  part: number;
  wording: string;
}

const ALL_VISITORS: Share = {
  name: "all visitors",
  part: 1 / 2,
  wording: "Callers with no credential in a header may together use only half of",
};

export function sharesOf(holder: string): Share[] {
  if (holder === OWNER_ACTOR) return [];
  return isVisitor(holder)
    ? [{ name: holder, part: 1 / 4, wording: "One address may use only a quarter of" }, ALL_VISITORS]
    : [{ name: holder, part: 1 / 2, wording: "One caller may use only half of" }];
}

export const overShare = ({ wording }: Share, limit: LimitName, maximum: number): Overloaded =>
  new Overloaded("rate_limited", wording, limit, maximum);

export const serverFull = (limit: LimitName, maximum: number): Overloaded =>
  new Overloaded("unavailable", "The server is at", limit, maximum);

/** Counts the requests being served on this node and the bytes of their bodies, in all and by holder. */
export class LoadLimiter {
  private readonly total: Load = { ...NOTHING };
  private readonly byHolder = new Map<string, Load>();
  private readonly waiting: (() => void)[] = [];

  constructor(private readonly limits: Limits) {}

  /** Throws unless `holder` may add this much, and the server too unless it has counted it already. */
  check(holder: string, more: Load, isCounted = false): void {
    const { limits } = this;
    const largest = isVisitor(holder) ? smallBodyBytes(limits) : limits.request_bytes;
    for (const share of sharesOf(holder)) {
      const limit = this.exceeded(this.byHolder.get(share.name) ?? NOTHING, more, largest, share.part);
      if (limit) throw overShare(share, limit, limits[limit]);
    }
    const reserve = holder === OWNER_ACTOR ? OWNER_RESERVE : NOTHING;
    const limit = !isCounted && this.exceeded(this.total, more, limits.request_bytes, 1, reserve);
    if (limit) throw serverFull(limit, limits[limit]);
  }

  add(holder: string, requests: number, bytes: number): void {
    this.total.requests += requests;
    this.total.bytes += bytes;
    for (const { name } of sharesOf(holder)) {
      const held = this.byHolder.get(name) ?? NOTHING;
      if (held.requests + requests === 0) this.byHolder.delete(name);
      else this.byHolder.set(name, { requests: held.requests + requests, bytes: held.bytes + bytes });
    }
    if (this.total.requests === 0) for (const resolve of this.waiting.splice(0)) resolve();
  }

  get isBusy(): boolean {
    return this.total.requests > 0;
  }

  /** Resolves when no request is being served. */
  async idle(): Promise<void> {
    if (this.isBusy) await new Promise<void>((resolve) => this.waiting.push(resolve));
  }

  private exceeded(
    held: Load,
    more: Load,
    largest: number,
    share: number,
    reserve = NOTHING,
  ): LimitName | undefined {
    const { requests_in_flight, body_bytes_in_flight } = this.limits;
    if (more.requests > 0 && held.requests >= requests_in_flight * share + reserve.requests)
      return "requests_in_flight";
    // One body of the largest size always fits, or it could never be sent.
    const mostBytes = Math.max(body_bytes_in_flight * share, largest) + reserve.bytes;
    return more.bytes > 0 && held.bytes + more.bytes > mostBytes ? "body_bytes_in_flight" : undefined;
  }
}

/** What one request adds to the load. */
export class RequestLoad {
  private holder?: string;
  private holds = 0;
  private bytes = 0;

  constructor(private readonly limiter: LoadLimiter) {}

  /** Counts it against a holder, or moves it to the holder that the request turned out to come from. Throws `Overloaded`. */
  chargeTo(holder: string): void {
    const earlier = this.holder;
    if (holder === earlier) return;
    this.limiter.check(holder, { requests: 1, bytes: this.bytes }, earlier !== undefined);
    this.limiter.add(holder, 1, this.bytes);
    if (earlier === undefined) this.holds = 1;
    else this.limiter.add(earlier, -1, -this.bytes);
    this.holder = holder;
  }

  /** Counts a body before it is read, or a piece of one whose length was not declared. Throws `Overloaded`. */
  grow(bytes: number): void {
    if (this.holder === undefined) return;
    this.limiter.check(this.holder, { requests: 0, bytes });
    this.limiter.add(this.holder, 0, bytes);
    this.bytes += bytes;
  }

  /** A streamed call goes on after its response has begun, and may even start after it. */
  async keepFor<T>(call: Promise<T>): Promise<T> {
    if (this.holder !== undefined && this.holds++ === 0) this.limiter.add(this.holder, 1, this.bytes);
    try {
      return await call;
    } finally {
      this.release();
    }
  }

  release(): void {
    if (this.holder !== undefined && --this.holds === 0) this.limiter.add(this.holder, -1, -this.bytes);
  }
}
