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
import { timerMs } from "../../kernel/limits.js";
import { turnOf } from "../../kernel/metering/offload.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { isHeld, ScriptCalls } from "./calls.js";
import { failedCall, paused, thrown, withCalls } from "./failures.js";
import { PausedScript } from "./paused.js";

/** A failure can be large, and one that is thrown so many calls later is reported by its message alone. */
const KEPT_FAILURES = 32;

/**
 * @reference format Scripts
 * A script is the body of an async function, and what it returns is the result. It has no files, network, timers,
 * imports or secrets. It sees:
 *
 * | Name | What it is |
 * |---|---|
 * | `input` | The call's `input`, or `{}` |
 * | `call(key, args)`, or `tools.KEY(args)` | The row's result. A failure is thrown as an error with the answer's fields, such as `error` and `status` |
 * | `call(key, args, { headers: true })` | `{ result, headers }`, for an API that pages by `link` |
 * | `console.log` | Adds to `logs`, which keeps about 4,000 characters. They are shown if the script fails or returns nothing |
 *
 * Calls that are made together, as under `Promise.all`, run eight at a time (`flow_parallel`), and their answers arrive
 * in the order of the calls. In a tag, the whole body is the code, with nothing to escape, and it may end in `|` and a
 * JSON object for `input`. A flow's step or a task's test must pass values in `input`, and is refused if it would put
 * them in the code.
 *
 * **The language.** Scripts run in [QuickJS](https://github.com/quickjs-ng/quickjs), with `atob` and `btoa` but no
 * `Intl`, `URL` or `crypto`. The clock stays at the script's start, in UTC. `toLocaleString` follows no locale, and
 * `localeCompare` orders by letters, then accents, then case. Neither takes options. Functions nest about 1,500 deep.
 *
 * | If the code | Then |
 * |---|---|
 * | Is in a Markdown fence, is one whole function, or ends in `main();` | It runs, and gives the function's result |
 * | Gets an integer past 2^53, from a call or `JSON.parse` | That is a `BigInt`, which is sent on with all its digits. A `Number` that large is refused as an argument |
 * | Returns a `Map` | It becomes an object |
 * | Returns a `Set`, an iterator or a typed array | It becomes a list |
 * | Returns `NaN` | It becomes `"NaN"` |
 * | Forgets `await`, and uses the promise as a value | The script fails, and says so |
 * | Never awaits a call | The script still waits for it, and fails if the call does |
 *
 * **Authority.** Each call is checked, counted and approved as the caller's own, and gets a receipt under the script's.
 * So every token has `SCRIPT_RUN` until its uses are spent, except invitations and tokens in URLs. The script itself
 * spends no use, but counts against `rate`. `except:row:SCRIPT_RUN` takes it away. Through `DISPATCH_READ`, a script
 * can call only rows that read, so a client that always allows that tool need not ask.
 *
 * If the code names a row that takes a credential, such as `VAULT_SET`, and its caller may call that row, the code and
 * input are not recorded. If it computes the row's key instead, the secret stays in the script's receipt until that
 * call is made.
 *
 * **Errors.** If a call fails and the script does not catch it, the script fails with the same `error`. Any other
 * exception is `invalid`. Calls that have started are finished first, unless time has run out. The answer has `line`
 * and `column`, the failed call's `step` and `step_receipt`, and `calls`, which lists the `key`, `state` and `receipt`
 * of each call so far. Past 20 calls, those with the same key and state share an entry, with a `count` and the last
 * receipt. Nothing is rolled back.
 *
 * **Approval.** A script pauses at a call that needs approval, and cannot catch that. It answers `approval_required`,
 * with the held call's `receipt` and its own `script_receipt`. Calls that were made together wait together. Wait with
 * `RECEIPT_WAIT`, and then send the same code and input with the same token. Use `DISPATCH_READ` only if you did the
 * first time, and a new `Idempotency-Key` if you use one. The script runs from the top with the same clock and random
 * numbers, and the calls that it has made are answered from their receipts. A denied or expired call throws `denied`.
 * The new receipt names the paused one in `repairs`.
 *
 * A paused script is kept for a day longer than `approval_seconds`, even if a try at resuming it is cancelled or times
 * out. After that, or once it has ended, the same code starts afresh. It cannot resume if an earlier answer was pruned
 * or held a secret. A script beneath a flow or a task's test fails where it would pause, and the held call runs alone
 * if it is approved.
 *
 * **Limits.** Passing a [limit](limits.md) fails the script with `too_large` or `timeout`, which it cannot catch. In a
 * loop that calls no function, `line` may be an earlier one, or absent. Each call's arguments are also held to
 * `request_bytes`. Over HTTP, hanging up cancels a script, unless the request has an `Idempotency-Key`. A token and
 * those minted from it get a quarter of `scripts_at_once`. Each level of nested scripts has half as many as the level
 * above, and at least two. On Cloudflare, other calls wait while a script computes. There, a token's scripts share
 * `script_memory_bytes`, and all scripts share 32 MB, past which one fails with `unavailable`.
 *
 * **As a row.** The owner can [save a run](rows.md#script_save), or write the row by hand. Its arguments arrive by name
 * in `input`, and `timeout_ms` may give it less time than `script_seconds`. Its caller needs the row and every row that
 * it calls, and those calls wait for approval one by one. With `effect: read`, it can call only rows that read.
 *
 * ```yaml
 * key: SHOUT
 * type: fn
 * target: script
 * effect: read
 * content: |
 *   # WHAT: Say a text in capitals.
 *   # WHEN_TO_USE: a text must stand out.
 *   # ARGS: $1 = text - any text.
 *   # EX: [SHOUT]hello[/SHOUT]
 *   # TESTS: the text in capitals.
 *   #   expect @ == 'HELLO'
 *   return (await call("ECHO", { text: input.text })).toUpperCase();
 * ```
 */

export interface ScriptRequest {
  code: string;
  input?: Json;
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
  /** A call asks `pausedAt` before it is recorded and then runs, with one request, and the two share a read. */
  private readonly lookedUp = new WeakMap<ScriptRequest, PausedScript | undefined>();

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
    const saved = this.pausedScriptOf(request, options);
    this.lookedUp.set(request, saved);
    return (await saved?.found())?.receipt;
  }

  async run(request: ScriptRequest, context: CallContext): Promise<Json> {
    const { directory, allowances, host, limits } = this.parts;
    const { receipt } = context;
    const { code, input = {} } = request;
    const saved = this.lookedUp.get(request) ?? this.pausedScriptOf(request, context);
    if (context.replayer && (await saved?.found())) throw leftToItsCaller();
    const earlier = await saved?.take(receipt);
    const history = earlier ?? { id: receipt, now: Date.now(), seed: randomInt(2 ** 31), calls: [] };
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(outOfTime(limits)), timerMs(limits.script_seconds));
    const signal = AbortSignal.any([context.signal, late.signal]);
    const readOnly = context.readOnly || request.readOnly;
    const calls = new ScriptCalls(history, { context, signal, readOnly, directory, limits, salt: this.salt });
    const logs: string[] = [];
    // One that was going on, and that never gets to run or is stopped from outside, can still go on later.
    let canGoOn = earlier !== undefined;
    try {
      const script = await host.scripts.open(
        { code, input: stringifyJson(input), now: history.now, seed: history.seed },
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
      throw withCalls(known, history, {
        ran: calls.ran,
        logs: logs.length > 0 ? logs : undefined,
        ...(earlier && !canGoOn && { script_ended: true }),
      });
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
    { code, input = {}, key }: ScriptRequest,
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
