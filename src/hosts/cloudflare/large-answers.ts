import type { OutboundRequest, StreamedResponse } from "../../kernel/host/host.js";
import { Semaphore } from "../../util/concurrency.js";
import { nextTurn, untilAborted } from "../../util/time.js";

export const LARGE_BYTES = 128 * 1024;
/** For the parts of large answers that have arrived. */
const SHARED_BYTES = 8 * 1024 * 1024;
/** These read on when that is full, so that some answer ends even if another's upstream has stalled. */
const FURTHEST = 3;

/** One answer's claim on memory. */
interface Reading {
  /** Says how many bytes are held, and resolves when more may be read. */
  hold(bytes: number): Promise<void>;
  /** For an answer that has all arrived. Resolves when it may be used. */
  finish(): Promise<void>;
  release(): void;
}

/**
 * Keeps upstreams' answers within memory. While one arrives it holds only its bytes, and what there is no room for
 * waits outside the Worker. Parsed, redacted and recorded, it takes many times its size, so whole ones take turns.
 */
export class LargeAnswers {
  readonly #held = new Map<Reading, number>();
  readonly #waiting = new Set<() => void>();
  readonly #inUse = new Semaphore(1);
  #user?: { callEnded: OutboundRequest["callEnded"]; leave(): void };

  open(request: OutboundRequest): Reading {
    // A call that is redirected, or tries again, has done with its last answer.
    if (request.callEnded && request.callEnded === this.#user?.callEnded) this.#user.leave();
    const reading: Reading = {
      hold: async (bytes) => {
        if (bytes <= LARGE_BYTES) return reading.release();
        this.#held.set(reading, bytes);
        // A stream's reader may just stop.
        request.signal.addEventListener("abort", reading.release);
        while (!this.#hasRoom(reading))
          await untilAborted(new Promise<void>((wake) => this.#waiting.add(wake)), request.signal);
      },
      finish: () => this.#use(request).finally(reading.release),
      release: () => {
        if (!this.#held.delete(reading)) return;
        request.signal.removeEventListener("abort", reading.release);
        for (const wake of this.#waiting) wake();
        this.#waiting.clear();
      },
    };
    return reading;
  }

  #hasRoom(reading: Reading): boolean {
    const held = [...this.#held];
    if (held.reduce((sum, [, bytes]) => sum + bytes, 0) <= SHARED_BYTES) return true;
    const furthest = held.sort(([, one], [, other]) => other - one).slice(0, FURTHEST);
    return furthest.some(([each]) => each === reading);
  }

  #use({ callEnded, signal }: OutboundRequest): Promise<void> {
    return new Promise((admit, refuse) => {
      const use = (): Promise<void> =>
        new Promise((leave) => {
          this.#user = { callEnded, leave };
          admit();
          void (callEnded ?? nextTurn)().then(leave);
        });
      this.#inUse.run(signal, use).catch(refuse);
    });
  }
}

const LINE_FEED = 10;

/** A streamed body, which is one answer, or an answer in each line if it is a stream of events. */
export async function* withinMemory(
  { headers, body }: StreamedResponse,
  reading: Reading,
): AsyncIterable<Uint8Array> {
  const hasEvents = /^text\/event-stream/i.test(headers["content-type"] ?? "");
  let size = 0;
  try {
    for await (const chunk of body) {
      size += chunk.length;
      await reading.hold(size);
      const lineEnd = hasEvents ? chunk.lastIndexOf(LINE_FEED) : -1;
      if (lineEnd >= 0) {
        if (size > LARGE_BYTES) await reading.finish();
        size = chunk.length - lineEnd;
      }
      yield chunk;
    }
    if (size > LARGE_BYTES) await reading.finish();
  } finally {
    reading.release();
  }
}
