import type { Elicit } from "../../kernel/context.js";
import type { JsonObject } from "../../kernel/json.js";
import { sleep } from "../../util/time.js";

const POLL_MS = 20;
/** How long a question waits for its caller's other calls to end, so as to reach the right window. */
const SAME_CALLER_MS = 500;
/** Questions that have waited for each other this long never will be told apart. */
const DEADLOCK_MS = 5000;
/** A server may go on with a cancelled call for a while, and ask. */
const ABANDONED_MS = 10_000;

/** The caller's side of a request to which an upstream may reply with a question. */
export interface Asker {
  actor: string;
  signal: AbortSignal;
  elicit?: Elicit;
}

interface Running extends Omit<Asker, "signal"> {
  state: "running" | "answered" | "abandoned";
  openQuestions: number;
}

/**
 * Before 2026-07-28 a server sends its question as a request of its own, which does not name the call that it is for.
 * Callers share a session, so this finds the call, and refuses rather than show one caller another's question.
 */
export class Askers {
  private readonly running = new Map<number, Running>();
  /** The calls on whose HTTP responses questions came, by the questions' ids. */
  private readonly origins = new Map<unknown, Running>();
  private count = 0;
  private unplaced = 0;

  async during<T>(asker: Asker, work: (call: number) => Promise<T>): Promise<T> {
    const id = ++this.count;
    const call: Running = { actor: asker.actor, elicit: asker.elicit, state: "running", openQuestions: 0 };
    this.running.set(id, call);
    try {
      return await work(id);
    } finally {
      call.state = asker.signal.aborted ? "abandoned" : "answered";
      // The map's discarded tables outlive the call, and must not keep its whole request alive.
      call.elicit = undefined;
      if (call.state === "answered") this.running.delete(id);
      else setTimeout(() => this.running.delete(id), ABANDONED_MS).unref();
      for (const [question, origin] of this.origins) if (origin === call) this.origins.delete(question);
    }
  }

  noteOrigin(question: unknown, call: unknown): void {
    const origin = this.running.get(call as number);
    if (origin) this.origins.set(question, origin);
  }

  async ask(id: unknown, question: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    this.unplaced++;
    const call = await Promise.resolve(this.origins.get(id) ?? this.byElimination(signal)).finally(
      () => this.unplaced--,
    );
    if (!call) throw new Error("It is not clear which caller this question is for, so nobody was asked.");
    if (!call.elicit) throw new Error("The caller's client does not support elicitation.");
    call.openQuestions++;
    try {
      return await call.elicit(question, signal);
    } finally {
      call.openQuestions--;
    }
  }

  /** The call that asked cannot finish without its answer, so it is among those that are left. */
  private async byElimination(signal: AbortSignal): Promise<Running | undefined> {
    const candidates = [...this.running.values()];
    const isOneCaller = (calls: Running[]): boolean => new Set(calls.map(({ actor }) => actor)).size <= 1;
    for (let waitedMs = 0; waitedMs < DEADLOCK_MS; await sleep(POLL_MS, signal)) {
      const possible = candidates.filter(({ state }) => state !== "answered");
      const left = possible.filter(({ state }) => state === "running");
      if (isOneCaller(possible)) {
        const likeliest = left.findLast(({ elicit, openQuestions }) => elicit && openQuestions === 0);
        if (left.length <= 1 || waitedMs >= SAME_CALLER_MS) return likeliest ?? left.at(-1);
        waitedMs += POLL_MS;
      } else if (left.length < possible.length) break;
      else if (this.unplaced > 1) waitedMs += POLL_MS;
    }
    return undefined;
  }
}
