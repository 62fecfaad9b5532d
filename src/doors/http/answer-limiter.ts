import { LRUCache } from "lru-cache";
import { OWNER_ACTOR } from "../../kernel/caller.js";
import type { Limits } from "../../kernel/limits.js";
import { type Overloaded, overShare, serverFull, sharesOf } from "./load-limiter.js";

const LIMIT = "answer_bytes_in_flight";
/** The system takes an answer of this size at once, so it is never held. */
const SMALL_BYTES = 64 * 1024;

/** Counts the bytes of the answers that their callers have not yet read, in all and by holder. */
export class AnswerLimiter {
  private total = 0;
  private readonly held = new Map<string, number>();
  /** Paths that have given large answers, so that the next can be refused before it is made. */
  readonly largePaths = new LRUCache<string, true>({ max: 1000 });

  constructor(private readonly limits: Limits) {}

  /** An answer's size is not known in advance, so there is room for one of any size until a bound is reached. */
  refusalFor(holder: string): Overloaded | undefined {
    const maximum = this.limits[LIMIT];
    const full = sharesOf(holder).find(({ name, part }) => (this.held.get(name) ?? 0) >= maximum * part);
    if (full) return overShare(full, LIMIT, maximum);
    const counted = holder === OWNER_ACTOR ? (this.held.get(holder) ?? 0) : this.total;
    return counted >= maximum ? serverFull(LIMIT, maximum) : undefined;
  }

  get isFull(): boolean {
    return this.total >= this.limits[LIMIT];
  }

  add(holder: string, bytes: number): void {
    this.total += bytes;
    for (const name of new Set([holder, ...sharesOf(holder).map((share) => share.name)])) {
      const held = (this.held.get(name) ?? 0) + bytes;
      if (held === 0) this.held.delete(name);
      else this.held.set(name, held);
    }
  }
}

/**
 * What one answer adds to the load. A listener passes it beside the request, as `answerLoad`. The door says whose it
 * is, and the listener how much of it waits, and when it has gone.
 */
export class AnswerLoad {
  private account?: { limiter: AnswerLimiter; holder: string };
  private bytes = 0;
  private isReleased = false;

  chargeTo(limiter: AnswerLimiter, holder: string): void {
    this.account = { limiter, holder };
  }

  /** Throws `Overloaded` unless its holder may be given a large answer. */
  requireRoom(): void {
    const refusal = this.account?.limiter.refusalFor(this.account.holder);
    if (refusal) throw refusal;
  }

  /** Counts the answer to a read, or throws `Overloaded` in its place, which is safe since nothing has changed. */
  async admit(path: string, response: Response): Promise<Response> {
    if (!response.body || response.headers.has("x-accel-buffering")) return response;
    const body = new Uint8Array(await response.arrayBuffer());
    if (body.length > SMALL_BYTES) {
      this.account?.limiter.largePaths.set(path, true);
      this.requireRoom();
      this.hold(body.length);
    }
    return new Response(body, { status: response.status, headers: response.headers });
  }

  /** Counts this many bytes, in place of any counted before. */
  hold(bytes: number): void {
    if (this.isReleased || !this.account || bytes === this.bytes) return;
    this.account.limiter.add(this.account.holder, bytes - this.bytes);
    this.bytes = bytes;
  }

  /** Calls that were admitted together can overfill the server when they answer. */
  get isCrowdingOthers(): boolean {
    return this.account?.limiter.isFull === true && this.account.holder !== OWNER_ACTOR;
  }

  release(): void {
    this.hold(0);
    this.isReleased = true;
  }
}

export const answerLoadOf = (bindings: unknown): AnswerLoad | undefined =>
  (bindings as { answerLoad?: AnswerLoad } | undefined)?.answerLoad;
