import type { Elicit } from "../../kernel/context.js";
import type { JsonObject } from "../../kernel/json.js";
import { sleep } from "../../util/time.js";

const POLL_MS = 20;
/** How long a question waits for other calls to end: those of one caller, and those of several. */
const SAME_CALLER_MS = 500;
const SEVERAL_CALLERS_MS = 5000;

/** The caller's side of a request to which an upstream may reply with a question. */
export interface Asker {
  actor: string;
  elicit?: Elicit;
}

interface Running extends Asker {
  state: "running" | "answered" | "failed";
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

  async during<T>(asker: Asker, work: (call: number) => Promise<T>): Promise<T> {
    const id = ++this.count;
    const call: Running = { ...asker, state: "running", openQuestions: 0 };
    this.running.set(id, call);
    try {
      const result = await work(id);
      call.state = "answered";
      return result;
    } catch (error) {
      call.state = "failed";
      throw error;
    } finally {
      this.running.delete(id);
      for (const [question, origin] of this.origins) if (origin === call) this.origins.delete(question);
    }
  }

  noteOrigin(question: unknown, call: unknown): void {
    const origin = this.running.get(call as number);
    if (origin) this.origins.set(question, origin);
  }

  async ask(id: unknown, question: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    const call = this.origins.get(id) ?? (await this.byElimination(signal));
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
    for (let waitedMs = 0; waitedMs < SEVERAL_CALLERS_MS; await sleep(POLL_MS, signal)) {
      // One that was cancelled or timed out may be the one that asked.
      const possible = candidates.filter(({ state }) => state !== "answered");
      const left = possible.filter(({ state }) => state === "running");
      if (isOneCaller(possible)) {
        const likeliest = left.findLast(({ elicit, openQuestions }) => elicit && openQuestions === 0);
        if (left.length <= 1 || waitedMs >= SAME_CALLER_MS) return likeliest ?? left.at(-1);
        waitedMs += POLL_MS;
      }
      // A call whose user is answering will end, so that time does not count.
      else if (left.every(({ openQuestions }) => openQuestions === 0)) waitedMs += POLL_MS;
    }
    return undefined;
  }
}
