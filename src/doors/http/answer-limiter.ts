import type { HonoRequest } from "hono";
import { LRUCache } from "lru-cache";
import { OWNER_ACTOR } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Limits } from "../../kernel/limits.js";
import { Semaphore } from "../../util/concurrency.js";
import { servingTurns } from "../../util/fair-turns.js";
import { isStream } from "./io.js";
import { isVisitor, overShare, serverFull, sharesOf } from "./load-limiter.js";

const LIMIT = "answer_bytes_in_flight";
/** The system takes an answer of this size at once, so it is never held. */
export const SMALL_ANSWER_BYTES = 64 * 1024;
/** How long a reader may pause while unread answers fill the server. */
export const CROWDED_PATIENCE_MS = 2000;
/** As many as a browser asks for. An answer takes memory while it is made, before it can be counted. */
const READS_AT_ONCE = 6;

/** Counts the bytes of the answers that their callers have not yet read, in all and by holder. */
export class AnswerLimiter {
  private total = 0;
  private readonly held = new Map<string, number>();
  /** Paths that have given large answers, so that the next can be refused before it is made. */
  private readonly largePaths = new LRUCache<string, true>({ max: 1000 });
  private readonly reads = new Map<string, { slots: Semaphore; count: number }>();

  constructor(private readonly limits: Limits) {}

  /** What may change something can be refused only before it runs. A visitor's writes have small answers. */
  admitCall(load: AnswerLoad, holder: string): void {
    load.chargeTo(this, holder);
    if (!isVisitor(holder)) this.requireRoom(holder);
  }

  /** A read changes nothing, so it can be refused once its answer is seen to be large. Small answers always go. */
  async serveRead(
    load: AnswerLoad,
    holder: string,
    req: HonoRequest,
    serve: () => Promise<Response>,
  ): Promise<Response> {
    load.chargeTo(this, holder);
    const answer = async (): Promise<Response> => {
      if (this.largePaths.has(req.path)) this.requireRoom(holder);
      const response = await serve();
      if (isStream(response) || !response.body) return response;
      const body = new Uint8Array(await response.arrayBuffer());
      if (body.length > SMALL_ANSWER_BYTES) {
        this.largePaths.set(req.path, true);
        this.requireRoom(holder);
        load.hold(body.length);
      }
      return new Response(body, { status: response.status, headers: response.headers });
    };
    const answerInTurn = async (): Promise<Response> => {
      await servingTurns.take(holder);
      return answer();
    };
    const { path, raw } = req;
    if (this.largePaths.has(path)) return this.inLine(`large for ${holder}`, 1, raw.signal, answerInTurn);
    // A token's other reads may be long waits, which must not hold up each other.
    return isVisitor(holder) ? this.inLine(holder, READS_AT_ONCE, raw.signal, answerInTurn) : answer();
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

  /** An answer's size is not known in advance, so there is room for one of any size until a bound is reached. */
  private requireRoom(holder: string): void {
    const maximum = this.limits[LIMIT];
    const full = sharesOf(holder).find(({ name, part }) => (this.held.get(name) ?? 0) >= maximum * part);
    if (full) throw overShare(full, LIMIT, maximum);
    const counted = holder === OWNER_ACTOR ? (this.held.get(holder) ?? 0) : this.total;
    if (counted >= maximum) throw serverFull(LIMIT, maximum);
  }

  private async inLine(
    queue: string,
    atOnce: number,
    hungUp: AbortSignal,
    answer: () => Promise<Response>,
  ): Promise<Response> {
    const reads = this.reads.get(queue) ?? { slots: new Semaphore(atOnce), count: 0 };
    this.reads.set(queue, reads);
    reads.count++;
    try {
      return await reads.slots.run(hungUp, answer);
    } catch (error) {
      if (!hungUp.aborted || error !== hungUp.reason) throw error;
      throw new GrammarError("cancelled", "The caller left while its read was waiting.", "Send it again.");
    } finally {
      if (--reads.count === 0) this.reads.delete(queue);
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
