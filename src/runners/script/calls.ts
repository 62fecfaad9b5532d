import { type Answer, type Call, failureOf } from "../../kernel/answer.js";
import { jsonLimitsFor } from "../../kernel/caller.js";
import type { CallContext, CallOptions } from "../../kernel/context.js";
import { answerOf } from "../../kernel/dispatch/answers.js";
import { WITHHELD } from "../../kernel/dispatch/call-tree.js";
import { secrecyOf } from "../../kernel/dispatch/secrecy.js";
import { truncatedFailure } from "../../kernel/dispatch/truncate.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type { ScriptCall } from "../../kernel/host/scripts.js";
import { isJsonObject, type Json, objectOr, parseStored, stringsIn } from "../../kernel/json.js";
import { parseInTurns } from "../../kernel/large-json.js";
import { findReceipt, type StoredCall, withPayloads } from "../../kernel/ledger/receipts.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import { LONGEST_KEY } from "../../kernel/row.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Database } from "../../kernel/store/store.js";
import { SHORT_SECRET } from "../../kernel/vault/redactor.js";
import type { History, MadeCall } from "./paused.js";

/** The call itself waits, or a script that it runs does. A flow that a held step stopped has failed for good. */
export const isHeld = (answer: Answer): boolean =>
  !answer.ok &&
  answer.error === "approval_required" &&
  (answer.step_receipt === undefined || answer.script_receipt !== undefined);

interface Terms {
  context: CallContext;
  signal: AbortSignal;
  readOnly?: boolean;
  directory: Directory;
  limits: Limits;
  /** Keeps a call's hash from giving away a secret among its arguments. */
  salt: string;
}

/** A script's calls, in its own order. Each is made once: one that is in its history is answered from its receipt. */
export class ScriptCalls {
  readonly asked: ScriptCall[] = [];
  /** Whether a call that this request made has run. */
  ran = false;
  private started = 0;
  private answered = 0;
  private readonly answers = new Map<number, Promise<Answer>>();
  private readonly occurrences = new Map<string, number>();
  private readonly madeNow = new Set<number>();
  private readonly hashes: string[] = [];

  constructor(
    private readonly history: History,
    private readonly terms: Terms,
  ) {}

  /** Throws, before any of them is made, if the script does not ask for what it asked before. */
  add(calls: ScriptCall[]): void {
    for (const call of calls) {
      const hash = sha256(`${this.terms.salt} ${call.key} ${call.args}`);
      const earlier = this.history.calls[this.asked.length];
      if (earlier && earlier.hash !== hash)
        throw cannotGoOn("it has been changed, and makes other calls now");
      this.asked.push(call);
      this.hashes.push(hash);
    }
  }

  /** The oldest call and its answer. If later calls have taken the room that it needs to wait, it is one of those. */
  async next(): Promise<{ call: ScriptCall; answer: Answer }> {
    const index = this.answered;
    const answer = await this.takeAnswer();
    if (!answer.ok && !answer.ran && answer.error === "rate_limited") {
      for (const [later, answering] of this.answers) {
        const held = await answering;
        if (!isHeld(held)) continue;
        this.history.calls[index] = null;
        return { call: this.asked[later] as ScriptCall, answer: held };
      }
    }
    return { call: this.asked[index] as ScriptCall, answer };
  }

  /** Answers that wait behind the oldest call's hold memory, so only so many calls are ahead of it. */
  private async takeAnswer(): Promise<Answer> {
    const end = Math.min(this.asked.length, this.answered + this.terms.limits.flow_parallel);
    for (; this.started < end; this.started++) {
      const answering = this.answerTo(this.started);
      // It is awaited only in its turn.
      answering.catch(() => {});
      this.answers.set(this.started, answering);
    }
    const answer = await this.answers.get(this.answered);
    this.answers.delete(this.answered++);
    return answer as Answer;
  }

  /** Makes the calls that were asked for beside a held one, so that all which need approval wait together. */
  async makeTheRest(): Promise<void> {
    while (this.answered < this.asked.length) {
      const index = this.answered;
      const answer = await this.takeAnswer();
      // The script has not seen this refusal, and its cause, such as too many held calls, may pass.
      if (this.madeNow.has(index) && !answer.ok && !answer.ran && !isHeld(answer))
        this.history.calls[index] = null;
    }
  }

  /** Waits for the calls that have started. A write is not cut off because its neighbour failed. */
  async settle(): Promise<void> {
    await Promise.allSettled(this.answers.values());
  }

  private async answerTo(index: number): Promise<Answer> {
    const { key, args } = this.asked[index] as ScriptCall;
    const hash = this.hashes[index] as string;
    const occurrence = this.occurrences.get(hash) ?? 0;
    this.occurrences.set(hash, occurrence + 1);
    const earlier = this.history.calls[index];
    const recalled = earlier && (await this.recall(earlier, args));
    // A script that paused is sent again, and goes on by its own history.
    if (recalled && !recalled.script_receipt) return recalled;

    this.madeNow.add(index);
    const outer = this.terms.context.script;
    const place = `${this.history.id} ${index}`;
    // Scripts that run side by side within another can each make the same call.
    const answer = await this.make(key, args, {
      place,
      occurrence: outer ? place : occurrence,
      depth: (outer?.depth ?? 0) + 1,
    });
    // One that was stopped before it began is still to be made.
    if (!answer.ran && !isHeld(answer)) this.terms.signal.throwIfAborted();
    this.history.calls[index] = {
      key: key.slice(0, LONGEST_KEY).toUpperCase(),
      hash,
      state: stateOfAnswer(answer),
      receipt: (answer.script_receipt as string | undefined) ?? answer.receipt,
      failure: answer.ok || answer.receipt ? undefined : (truncatedFailure(answer) as typeof answer),
    };
    return answer;
  }

  private async make(key: string, args: string | undefined, script: CallOptions["script"]): Promise<Answer> {
    const { context, signal, readOnly, limits } = this.terms;
    signal.throwIfAborted();
    if (++context.tree.used.steps > limits.flow_steps)
      throw overLimit("The number of calls in one request", "flow_steps", limits.flow_steps);
    let call: Call;
    try {
      call = callOf(key, await parseInTurns(args ?? "null", jsonLimitsFor(context.caller, limits)));
    } catch (error) {
      if (error instanceof GrammarError) return failureOf(error);
      throw error;
    }
    context.progress({ message: key.slice(0, LONGEST_KEY) });
    const answer = await context.call(call, { cancelSignal: signal, readOnly, script });
    this.ran ||= answer.ran;
    return answer;
  }

  private async recall(made: MadeCall, args = "null"): Promise<Answer> {
    if (made.failure) return made.failure;
    const stored = await storedCall(this.terms.directory.store.db, made.receipt ?? "");
    const lost = cannotGoOn(`the answer of ${made.key} was not kept whole, or has been pruned`);
    if (!stored?.input) throw lost;
    if (stored.input.withheld) await this.hideSecretsOf(stored, args);
    // An approved call that is still running is waited for like one that is not decided.
    const answer = answerOf(
      stored.record.state === "running"
        ? { ...stored, record: { ...stored.record, state: "pending" } }
        : stored,
    );
    if (answer.script_receipt) return answer;
    const mayBeRedacted = stored.input.withheld || !answer.ok;
    if (answer.truncated || (mayBeRedacted && stringsIn(answer).some((text) => text.includes(WITHHELD))))
      throw lost;
    made.state = stateOfAnswer(answer);
    return answer;
  }

  /** A secret that a call was given is in the code or the input, and this request's receipts do not yet know of it. */
  private async hideSecretsOf({ record, input }: StoredCall, args: string): Promise<void> {
    const { context, directory } = this.terms;
    const recorded = new Set([record.key, ...stringsIn(input?.args ?? null)]);
    const given = parseStored(args);
    const secrets = stringsIn(given)
      .flatMap((text) => (text === given ? [text, ...text.split("|")] : text))
      .filter((text) => text.length >= SHORT_SECRET && !recorded.has(text));
    const row = record.state === "ok" ? await directory.catalog.find(record.key ?? "") : undefined;
    const secrecy = row && (await secrecyOf(row, directory));
    await (secrecy?.takesCredential && !secrecy.isIndirect
      ? context.tree.hideEverywhere(secrets)
      : context.tree.hideUpwards(context.receipt, secrets));
  }
}

/** The receipt of a wrapper that was approved names the call that it handed on to, which has the answer. */
async function storedCall(db: Database, id: string, wrapper?: string): Promise<StoredCall | undefined> {
  const record = await findReceipt(db, id);
  if (!record || (wrapper && record.parent !== wrapper)) return undefined;
  const stored = await withPayloads(db, record);
  const { forwarded_to } = objectOr(stored.output);
  return (typeof forwarded_to === "string" && (await storedCall(db, forwarded_to, id))) || stored;
}

function callOf(key: string, given: Json): Call {
  if (typeof given === "string") return { key, body: given };
  if (given === null || Array.isArray(given) || isJsonObject(given)) return { key, args: given ?? undefined };
  return { key, args: [given] };
}

function stateOfAnswer(answer: Answer): string {
  if (answer.ok) return "ok";
  if (isHeld(answer)) return "pending";
  return answer.state === "interrupted" ? "interrupted" : answer.ran ? "failed" : "refused";
}

const cannotGoOn = (cause: string): GrammarError =>
  new GrammarError(
    "invalid",
    `The script cannot go on from where it waited: ${cause}.`,
    "Sending it again would start it afresh. Write a script for only what is left to do.",
  );
