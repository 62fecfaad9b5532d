import { randomInt } from "node:crypto";
import type { Answer, Failure } from "../../kernel/answer.js";
import type { CallContext, CallOptions } from "../../kernel/context.js";
import { GrammarError } from "../../kernel/errors.js";
import { hashJson } from "../../kernel/hash.js";
import type { Host } from "../../kernel/host/host.js";
import type { RunningScript, ScriptAnswer, ScriptCall } from "../../kernel/host/scripts.js";
import { type Json, stringifyJson } from "../../kernel/json.js";
import { parseInTurns } from "../../kernel/large-json.js";
import type { Signer } from "../../kernel/ledger/signer.js";
import type { Limits } from "../../kernel/limits.js";
import { turnOf } from "../../kernel/metering/offload.js";
import type { Store } from "../../kernel/store/store.js";
import { isHeld, ScriptCalls } from "./calls.js";
import { failedCall, paused, thrown, withCalls } from "./failures.js";
import { type History, PausedScript } from "./paused.js";

/** These say nothing about the script, so one that was going on is kept for another try. */
const PASSING = ["cancelled", "timeout", "unavailable", "rate_limited"];

/** A failure can be large, and one that is thrown so many calls later is reported by its message alone. */
const KEPT_FAILURES = 32;

export interface ScriptRequest {
  code: string;
  input: Json;
  /** The row that holds the code, if it is a saved script. */
  key?: string;
  readOnly?: boolean;
}

/**
 * Runs scripts. One is a function of its input, its clock, its seed and its calls' answers, so it need not stay in
 * memory while a call waits for approval: when it is sent again it is run from the top, on the answers that it had.
 */
export class Scripts {
  private readonly salt: string;

  constructor(private readonly parts: { store: Store; host: Host; limits: Limits; signer: Signer }) {
    this.salt = parts.signer.deriveKey("paused scripts");
  }

  /** The receipt at which this script paused, if it has. */
  async pausedAt(request: ScriptRequest, options: CallOptions): Promise<string | undefined> {
    return (await this.placeOf(request, options)?.find())?.receipt;
  }

  async run(request: ScriptRequest, context: CallContext): Promise<Json> {
    const { store, host, limits } = this.parts;
    const place = this.placeOf(request, context);
    const earlier = await place?.take(context.receipt);
    const history: History = earlier?.history ?? {
      id: context.receipt,
      now: Date.now(),
      seed: randomInt(2 ** 31),
      calls: [],
    };
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(outOfTime(limits)), limits.script_seconds * 1000);
    const signal = AbortSignal.any([context.signal, late.signal]);
    const options = { cancelSignal: signal, readOnly: context.readOnly || request.readOnly };
    const calls = new ScriptCalls(history, { context, options, db: store.db, limits, salt: this.salt });
    const logs: string[] = [];
    let script: RunningScript | undefined;
    try {
      script = await host.scripts.open(
        { code: request.code, input: stringifyJson(request.input), now: history.now, seed: history.seed },
        turnOf({ ...context, signal }),
        context.script?.depth ?? 0,
      );
      const end = await drive(script, calls, logs);
      script.close();
      if ("held" in end) {
        if (!place) throw failedCall(end.held, end.call);
        await calls.makeTheRest();
        throw paused(end.held, end.call, context.receipt);
      }
      if (earlier) await place?.forget(context.receipt);
      return await parseInTurns(end.result, limits, { keepText: true });
    } catch (error) {
      script?.close();
      await calls.settle();
      const known = error instanceof GrammarError ? error : undefined;
      if (known?.details.script_receipt) await place?.keep({ receipt: context.receipt, history });
      else if (
        earlier &&
        !calls.hasMadeAny &&
        (!known || PASSING.includes(known.code)) &&
        !known?.details.step
      )
        await place?.keep(earlier);
      else if (earlier) await place?.forget(context.receipt);
      throw known
        ? withCalls(known, history, { ran: calls.ran, logs: logs.length > 0 ? logs : undefined })
        : error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** A flow's step has none: sending the flow again would repeat its earlier steps. */
  private placeOf({ code, input, key }: ScriptRequest, options: CallOptions): PausedScript | undefined {
    if (options.lender) return undefined;
    const { actor, isNarrowed } = options.caller;
    const script = key ? { key } : { code };
    const hash = hashJson({
      salt: this.salt,
      actor,
      isNarrowed,
      within: options.script?.place,
      script,
      input,
    });
    return new PausedScript(this.parts.store, hash);
  }
}

/** Feeds a script its answers until it ends, or comes to a call that waits for approval. */
async function drive(
  script: RunningScript,
  calls: ScriptCalls,
  logs: string[],
): Promise<{ result: string } | { held: Failure; call: ScriptCall }> {
  const failures = new Map<number, Failure>();
  let step = await script.start();
  for (let index = 0; ; index++) {
    const { end } = step;
    logs.push(...step.logs);
    if (end?.kind === "returned") return { result: end.result };
    if (end) {
      const failure = failures.get(end.call ?? -1);
      throw failure ? failedCall(failure, calls.asked[end.call ?? -1] as ScriptCall) : thrown(end);
    }
    calls.add(step.calls);
    const call = calls.asked[index] as ScriptCall;
    const answer = await calls.next();
    if (!answer.ok && isHeld(answer)) return { held: answer, call };
    if (!answer.ok) failures.set(index, answer);
    failures.delete(index - KEPT_FAILURES);
    step = await script.answer(forScript(answer, call));
  }
}

function forScript(answer: Answer, { withHeaders }: ScriptCall): ScriptAnswer {
  if (!answer.ok) return { failure: stringifyJson(answer) };
  const { result, headers = {} } = answer;
  return { value: stringifyJson(withHeaders ? { result, headers } : result) };
}

const outOfTime = ({ script_seconds }: Limits): GrammarError =>
  new GrammarError(
    "timeout",
    `The script went on past the limit script_seconds (${script_seconds}), and was stopped.`,
    "Make calls at once with Promise.all, or do the job in parts.",
    { limit: "script_seconds", maximum: script_seconds },
  );
