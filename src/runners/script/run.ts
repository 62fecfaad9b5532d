import { randomInt } from "node:crypto";
import type { Answer, Failure } from "../../kernel/answer.js";
import type { Allowances } from "../../kernel/authority/allowances.js";
import { shareOf } from "../../kernel/authority/token-caller.js";
import type { CallContext, CallOptions } from "../../kernel/context.js";
import { unexpected } from "../../kernel/dispatch/refusals.js";
import { GrammarError } from "../../kernel/errors.js";
import { hashJson } from "../../kernel/hash.js";
import type { Host } from "../../kernel/host/host.js";
import type { RunningScript, ScriptAnswer, ScriptCall } from "../../kernel/host/scripts.js";
import { type Json, stringifyJson } from "../../kernel/json.js";
import { parseInTurns } from "../../kernel/large-json.js";
import type { Signer } from "../../kernel/ledger/signer.js";
import type { Limits } from "../../kernel/limits.js";
import { turnOf } from "../../kernel/metering/offload.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { isHeld, ScriptCalls } from "./calls.js";
import { failedCall, paused, thrown, withCalls } from "./failures.js";
import { PausedScript } from "./paused.js";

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

  constructor(
    private readonly parts: {
      directory: Directory;
      allowances: Allowances;
      host: Host;
      limits: Limits;
      signer: Signer;
    },
  ) {
    this.salt = parts.signer.deriveKey("paused scripts");
  }

  /** The receipt at which this script paused, if it has. */
  async pausedAt(request: ScriptRequest, options: CallOptions): Promise<string | undefined> {
    return (await this.pausedScriptOf(request, options)?.find())?.receipt;
  }

  async run(request: ScriptRequest, context: CallContext): Promise<Json> {
    const { directory, allowances, host, limits } = this.parts;
    const { receipt } = context;
    const saved = this.pausedScriptOf(request, context);
    if (context.replayer && (await saved?.find())) throw leftToItsCaller();
    const earlier = await saved?.take(receipt);
    const history = earlier ?? { id: receipt, now: Date.now(), seed: randomInt(2 ** 31), calls: [] };
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(outOfTime(limits)), limits.script_seconds * 1000);
    const signal = AbortSignal.any([context.signal, late.signal]);
    const readOnly = context.readOnly || request.readOnly;
    const calls = new ScriptCalls(history, { context, signal, readOnly, directory, limits, salt: this.salt });
    const logs: string[] = [];
    // One that was going on, and that never gets to run or is stopped from outside, can still go on later.
    let canGoOn = earlier !== undefined;
    try {
      const script = await host.scripts.open(
        { code: request.code, input: stringifyJson(request.input), now: history.now, seed: history.seed },
        // A token gets no more slots by minting others.
        { ...turnOf({ ...context, signal }), party: shareOf(context.caller) },
        context.script?.depth ?? 0,
      );
      const end = await drive(script, calls, logs)
        .catch((error: unknown) => {
          canGoOn &&= signal.aborted || !(error instanceof GrammarError);
          throw signal.aborted && !(error instanceof GrammarError) ? signal.reason : error;
        })
        .finally(() => script.close());
      canGoOn = "held" in end;
      if ("result" in end) return await parseInTurns(end.result, limits, { keepText: true });
      if (!saved) throw failedCall(end.held, end.call);
      await calls.makeTheRest();
      throw paused(end.held, end.call, receipt);
    } catch (error) {
      await calls.settle();
      // Even after a fault of the server's own, the caller must learn what has run.
      if (!(error instanceof GrammarError)) host.reportFault(error);
      const known = error instanceof GrammarError ? error : unexpected();
      throw withCalls(known, history, { ran: calls.ran, logs: logs.length > 0 ? logs : undefined });
    } finally {
      clearTimeout(timer);
      if (canGoOn && saved) {
        const accounts = context.accounts ?? allowances.accountsOf(context.caller) ?? [];
        allowances.charge(accounts, await saved.keep(receipt, history));
      } else if (earlier) await saved?.forget(receipt);
    }
  }

  /** Sending a flow again would repeat its earlier steps, and a task's test must judge afresh, so neither has one. */
  private pausedScriptOf(
    { code, input, key }: ScriptRequest,
    options: CallOptions,
  ): PausedScript | undefined {
    if (options.isInFlow || options.isTest) return undefined;
    const { actor, isNarrowed } = options.caller;
    // One that can only read would fail at its next write, and so lose what the other has done.
    const script = key ? { key } : { code, readOnly: options.readOnly === true };
    const hash = hashJson({
      salt: this.salt,
      actor,
      isNarrowed,
      within: options.script?.place,
      script,
      input,
    });
    return new PausedScript(this.parts.directory.store, hash, this.parts.limits.approval_seconds);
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
    const { call, answer } = await calls.next();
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

/** If a replay finished it, its caller would send it again all the same, and that would start it afresh. */
const leftToItsCaller = (): GrammarError =>
  new GrammarError(
    "invalid",
    "The script has paused, and only its own caller can go on with it.",
    "Decide its held calls, and leave the rest to that caller.",
  );

const outOfTime = ({ script_seconds }: Limits): GrammarError =>
  new GrammarError(
    "timeout",
    `The script went on past the limit script_seconds (${script_seconds}), and was stopped.`,
    "Make calls at once with Promise.all, or do the job in parts.",
    { limit: "script_seconds", maximum: script_seconds },
  );
