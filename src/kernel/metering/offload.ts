import type { CallOptions } from "../context.js";
import { GrammarError } from "../errors.js";
import type { Turn } from "../host/turn.js";
import { ANY_SHAPE, type Json, stringifyJson } from "../json.js";
import { parseInTurns } from "../large-json.js";
import type { Jobs } from "./jobs.js";

/** Gives `runJob`'s answer, from away from the serving thread. Both are JSON text, which is copied quickest. */
export type RunJob = (job: string, turn: Turn) => Promise<string>;

/** Does work that `ifQuick` gave up, in its caller's turn. Past its budget it fails with `too_large`. */
export type Offload = <Name extends keyof Jobs>(
  name: Name,
  ...args: Parameters<Jobs[Name]>
) => Promise<ReturnType<Awaited<ReturnType<Jobs[Name]>>>>;

export const offloadTo =
  (runJob: RunJob, turn: () => Turn): Offload =>
  async (name, ...args) => {
    const parts = [name, ...(args as Json[])].map((part) => stringifyJson(part));
    const answer = await runJob(`[${parts.join(",")}]`, turn());
    return (await parseInTurns(answer, ANY_SHAPE, { keepText: true })) as never;
  };

export const tooMuchWork = (cause: string): GrammarError =>
  new GrammarError(
    "too_large",
    `The work was cut off: it ${cause}.`,
    "Simplify the expression, pattern or schema, or use it on a smaller value.",
    { rule: "too_complex" },
  );

/** A call's place in the queue, which it leaves when it is cancelled or its caller hangs up. */
export function turnOf(call: CallOptions & { signal?: AbortSignal }): Turn {
  const { kind, actor } = call.caller;
  const signals = [call.signal ?? call.cancelSignal, call.hungUp?.()].filter((signal) => !!signal);
  return { lane: kind, party: kind === "anonymous" ? (call.address ?? actor) : actor, signals };
}
