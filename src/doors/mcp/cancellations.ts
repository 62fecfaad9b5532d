import type { RequestId } from "./json-rpc.js";

/** One client's running calls. */
export interface Calls {
  run<T>(id: RequestId, work: (signal: AbortSignal) => Promise<T>): Promise<T>;
  cancel(id: RequestId): void;
}

/**
 * Before 2026-07-28, a cancellation comes in a request of its own and names its call only by an id that
 * the client chose. Every client counts from the same number, so calls are filed under credential and session too.
 */
export class Cancellations {
  private readonly running = new Map<string, Set<AbortController>>();

  of(actor: string, session: string | null): Calls {
    const nameOf = (id: RequestId): string => JSON.stringify([actor, session, id]);
    return {
      run: async (id, work) => {
        const name = nameOf(id);
        const controller = new AbortController();
        const sameId = this.running.get(name) ?? new Set();
        this.running.set(name, sameId.add(controller));
        try {
          return await work(controller.signal);
        } finally {
          sameId.delete(controller);
          if (sameId.size === 0) this.running.delete(name);
        }
      },
      cancel: (id) => {
        const [call, another] = this.running.get(nameOf(id)) ?? [];
        // Clients that send no session can collide, and then there is no telling whose call is meant.
        if (!another) call?.abort();
      },
    };
  }
}
