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

/**
 * @reference format Scripts
 * Scripts run in [QuickJS](https://github.com/quickjs-ng/quickjs), with `atob` and `btoa` but no `Intl`, `URL` or
 * `crypto`. The clock stands still, in UTC, and no locale applies. Code in a Markdown fence, or as one whole function,
 * also runs. A call that is left unawaited is still waited for. Integers past 2^53 are `BigInt`s.
 * `call(key, args, { headers: true })` gives `{ result, headers }`, and `tools.KEY(args)` is a `call` too.
 * `console.log` fills `logs`, shown on failure or when nothing is returned. In a tag, the body is the code, optionally
 * followed by `|` and the JSON input. A flow's step or a task's test must give values in `input`, and never within the
 * code.
 *
 * **Authority.** Every token has `SCRIPT_RUN`, except invitations and tokens in URLs. It spends no use, and
 * `except:row:SCRIPT_RUN` removes it. Through `DISPATCH_READ` it can only read. A script that names a row which takes a
 * credential is not recorded, but one that computes that key is until it makes the call.
 *
 * **Errors.** An uncaught failure keeps its `error`, and any other exception is `invalid`. Both give `line`, `column`,
 * the `calls` already made, and any failing `step` and `step_receipt`. Past 20 calls, like ones share an entry with a
 * `count`. Limits and pauses cannot be caught. Hanging up cancels a script or flow, unless it has an `Idempotency-Key`.
 * On Cloudflare, other calls wait while a script computes, and scripts fail with `unavailable` past 32 MB in all. A
 * token and its children get a quarter of `scripts_at_once`.
 *
 * **Approval.** A paused script answers `approval_required`, with the held call's `receipt` and its own
 * `script_receipt`. After `RECEIPT_WAIT`, send the same code and input the same way, under a new `Idempotency-Key` if
 * any. It gets the same clock and random numbers, and its receipt `repairs` the paused one. It is kept a day longer
 * than `approval_seconds`, and then starts afresh. It cannot resume if an earlier answer was pruned or held a secret.
 * Beneath a flow or a task's test it fails instead, and an approved call runs alone.
 *
 * **As a row**, which only the owner writes, it has `type: fn`, `target: script`, and code after the documentation
 * block. Its arguments are `input`. With `effect: read`, it can call only rows that read.
 */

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
