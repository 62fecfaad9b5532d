import { secondsFromNow, sleep } from "../../util/time.js";
import { type Answer, type Call, TOOL_RESULT } from "../answer.js";
import type { Allowances } from "../authority/allowances.js";
import { checkPendingCalls } from "../authority/caps.js";
import { tokenOf } from "../authority/token-caller.js";
import { type Admission, type Caller, jsonLimitsFor, requireOwner } from "../caller.js";
import { Change, comesWithEveryToken, Forward, type Outcome, Overtaken } from "../capability.js";
import type { CallContext, CallOptions } from "../context.js";
import { GrammarError } from "../errors.js";
import type { Observer } from "../host/observer.js";
import type { Json, JsonObject } from "../json.js";
import type { Ledger, RowHashes } from "../ledger/ledger.js";
import { ownReceipt } from "../ledger/receipts.js";
import { type Limits, overLimit } from "../limits.js";
import {
  isTimedByMachine,
  placementOf,
  requireBesideCheckout,
  requireWithinReach,
} from "../machines/placement.js";
import { type Offload, offloadTo, type RunJob, turnOf } from "../metering/offload.js";
import { MAX_TIMEOUT_MS } from "../row.js";
import type { Directory } from "../rows/directory.js";
import { type Row, SERVER } from "../rows/row.js";
import type { Keyring } from "../vault/keyring.js";
import { Secrets } from "../vault/secrets.js";
import { approvalRequired, selecting } from "./answers.js";
import { bindArguments, validateArguments } from "./bind.js";
import { Recording } from "./recording.js";
import {
  cannotBeHeld,
  checkCallable,
  checkSteps,
  keyTaken,
  lenderLacks,
  stepDenied,
  tooBusy,
} from "./refusals.js";
import type { PreparedCall, Runner } from "./runner.js";
import { Deadline, RunningCall } from "./running-call.js";
import { secrecyOf, secrecyOfScript } from "./secrecy.js";

const MOST_ATTEMPTS = 40;
const BACKOFF_MS = 10;
/** What a call gave is redacted and recorded even if its caller has left. */
const MUST_FINISH = () => ({ cancelSignal: undefined, hungUp: undefined });

export interface Pipeline {
  directory: Directory;
  ledger: Ledger;
  allowances: Allowances;
  keyring: Keyring;
  runner: Runner;
  limits: Limits;
  observer: Observer;
  runJob: RunJob;
}

/** The one way to call a row: find it, admit the caller, bind arguments, run, redact secrets, record, answer. */
export class Invocation {
  private readonly recording: Recording;
  private row?: Row;
  private toolResult?: JsonObject;
  /** Another call stands for this one, which has no receipt of its own. */
  private isHandedOn = false;
  /** Unset once it has ended. */
  private onEnd?: (() => void)[] = [];

  constructor(
    private readonly pipeline: Pipeline,
    private readonly call: Call,
    private readonly options: CallOptions,
  ) {
    this.recording = new Recording(pipeline, call, options);
  }

  /** Never throws: a failure is an answer. */
  async answer(): Promise<Answer> {
    const { observer } = this.pipeline;
    observer.callBegan();
    try {
      return await this.proceed();
    } catch (error) {
      const repeatsUsage =
        error instanceof GrammarError && error.code === "bad_arguments" && !error.details.ex;
      const failure = await this.recording.fail(
        repeatsUsage && this.row ? error.withDetails(this.row.usage()) : error,
      );
      return this.toolResult?.isError ? { ...failure, [TOOL_RESULT]: this.toolResult } : failure;
    } finally {
      for (const tell of this.onEnd ?? []) tell();
      this.onEnd = undefined;
      observer.callEnded(this.isHandedOn ? undefined : this.recording.report());
    }
  }

  private async proceed(): Promise<Answer> {
    const { call, recording, options } = this;
    const { caller } = this.options;
    const { directory, limits, runner } = this.pipeline;
    if ((options.depth ?? 0) > limits.call_depth)
      throw overLimit("The depth of calls", "call_depth", limits.call_depth);
    if (call.isServersOwn && directory.takenKeys.has(call.key)) throw keyTaken(call.key);
    const row = await directory.require(call.key, caller);
    const secrecy = row.runsScript
      ? secrecyOfScript(row, call, caller, directory)
      : secrecyOf(row, directory);
    recording.noteRow(row, await secrecy);
    const admission = await admit(row, options);
    const target = directory.functionOf(row);
    checkCallable(row, options, target);
    requireWithinReach(row, options);
    if (target?.access === "owner") requireOwner(caller, `call ${row.definition.key}`);
    recording.requireRoom(row);
    this.row = row;
    if (call.repairs)
      recording.facts.repairs = (await ownReceipt(directory.store.db, caller, call.repairs)).id;
    const select = selecting(call.select, this.offload());

    const declared = row.author === SERVER ? target : undefined;
    const named = call.body === undefined ? undefined : declared?.readBody?.(call.body, caller);
    const args = bindArguments(row.definition.input_schema, named ? { args: named } : call, {
      limits: jsonLimitsFor(caller, limits),
      misfit: declared?.misfit,
      mayBeOpen: row.plan.kind === "mcp",
    });
    await recording.payloads.noteArguments(args);
    // A capability checks its own arguments, against the declaration that its schema came from.
    if (!declared) await validateArguments(row, args, this.offload());
    const prepared = runner(row, args);
    const steps = await prepared.steps?.();
    const denied = steps?.find(({ definition }) => caller.isDenied?.(definition));
    if (denied) throw stepDenied(denied.definition.key);
    if (options.approval && steps) checkSteps(hashesOf(steps), options.approvedSteps);
    const { needsApproval } = admission;
    if (needsApproval && !options.approval && !call.shape) {
      const isHeld =
        needsApproval(row.definition, prepared.approvalEffect) ||
        steps?.some(({ definition }) => needsApproval(definition));
      if (isHeld) return this.hold(row, prepared, steps);
    }

    if (prepared.continues && !call.shape && !options.approval)
      recording.facts.repairs = (await prepared.continues(options)) ?? recording.facts.repairs;
    const outcome = call.shape ? prepared.shape() : await this.execute(row, prepared, admission);
    if (outcome instanceof Forward) return this.forward(outcome);
    // Reads that arrive together are all let in, and these can each copy a large receipt. Nothing has happened yet.
    if (comesWithEveryToken(declared) && !prepared.reachesOutside) recording.requireRoom(row);
    const result = await this.conclude(outcome, () => this.execute(row, prepared));
    return select({
      ok: true,
      ran: !call.shape,
      preview: call.shape || undefined,
      key: row.definition.key,
      result,
      headers: recording.headers,
      receipt: recording.receipt,
      ms: recording.ms,
      ...(this.toolResult && { [TOOL_RESULT]: this.toolResult }),
    });
  }

  private async conclude(first: Json | Change, again: () => Promise<Outcome>): Promise<Json> {
    let outcome = first;
    for (let attempt = 1; outcome instanceof Change; attempt++) {
      try {
        return await this.recording.commit(outcome);
      } catch (error) {
        if (!(error instanceof Overtaken)) throw error;
        if (attempt === MOST_ATTEMPTS) throw tooBusy();
      }
      await sleep(Math.random() * BACKOFF_MS * attempt);
      outcome = (await again()) as Json | Change;
    }
    return this.recording.succeed(outcome);
  }

  private async hold(row: Row, prepared: PreparedCall, steps?: Row[]): Promise<Answer> {
    const { key } = row.definition;
    const { recording } = this;
    if (recording.payloads.input(true).withheld) throw cannotBeHeld(key);
    const expiresAt = secondsFromNow(this.pipeline.limits.approval_seconds);
    const { caller } = this.options;
    const readOnly = (row.definition.effect !== "read" && this.options.readOnly) || undefined;
    const terms = { narrowed: caller.isNarrowed, read_only: readOnly, steps: steps && hashesOf(steps) };
    const token = tokenOf(caller);
    const { id, expires_at } = await recording.hold(prepared.shape(), expiresAt, terms, async ({ db }) => {
      if (token) await checkPendingCalls(db, token, this.pipeline.limits);
    });
    return { ...approvalRequired(key, id, expires_at), ...(id !== recording.facts.id && { repeated: true }) };
  }

  /** With no admission, it is another attempt at a call that has already started. */
  private async execute(row: Row, prepared: PreparedCall, admission?: Admission): Promise<Outcome> {
    const { recording, pipeline } = this;
    const { secretNames = row.secrets, secretsHost } = prepared;
    const secrets =
      secretNames.length > 0 || secretsHost
        ? await pipeline.keyring.open(secretNames, secretsHost, this.options.caller)
        : Secrets.NONE;
    const timeoutMs = this.options.timeoutMs ?? row.definition.timeout_ms;
    const machineTimeoutMs = isTimedByMachine(row, this.options) ? timeoutMs : undefined;
    // The request and the answer can each be delayed for as long as a link may be silent.
    const delayMs = machineTimeoutMs ? 2000 * pipeline.limits.machine_silence_seconds : 0;
    const deadline = new Deadline(
      Math.min(timeoutMs + delayMs, MAX_TIMEOUT_MS),
      this.options.cancelSignal ?? (row.callsOthers ? this.options.hungUp?.() : undefined),
      prepared.longestMs,
    );
    try {
      const run = prepared.withSecrets(secrets);
      if (admission && (prepared.reachesOutside || admission.spend || this.options.approval))
        await recording.start(admission.spend);
      const outcome = await deadline.run(
        () => run(this.contextWith(deadline, row, machineTimeoutMs)),
        // A script that is stopped still says which calls it has made.
        { stopsItself: row.runsScript },
      );
      recording.ran = prepared.reachesOutside;
      if (outcome instanceof Change || outcome instanceof Forward) return outcome;
      const redacted = await secrets.redactResult((outcome as Json) ?? null, this.offload(MUST_FINISH));
      if (!prepared.fromToolResult) return redacted;
      this.toolResult = redacted as JsonObject;
      return prepared.fromToolResult(this.toolResult);
    } catch (error) {
      throw await secrets.redactFailure(error, this.offload(MUST_FINISH));
    } finally {
      recording.headers &&= secrets.redact(recording.headers) as JsonObject;
    }
  }

  private offload(changes?: () => Partial<CallOptions>): Offload {
    return offloadTo(this.pipeline.runJob, () => turnOf({ ...this.options, ...changes?.() }));
  }

  private contextWith(deadline: Deadline, row: Row, machineTimeoutMs?: number): CallContext {
    const hungUp = row.definition.effect === "read" ? this.options.hungUp : undefined;
    const offload = this.offload(() => ({ cancelSignal: deadline.signal, hungUp }));
    requireBesideCheckout(row, this.options);
    const placement = placementOf(row, this.options);
    const placed = placement ? { ...this.options, ...placement, machineTimeoutMs } : this.options;
    const ended = (): Promise<void> =>
      new Promise((resolve) => (this.onEnd ? this.onEnd.push(resolve) : resolve()));
    return new RunningCall(placed, this.recording, deadline, offload, ended, (call, options) =>
      new Invocation(this.pipeline, call, options).answer(),
    );
  }

  private async forward({ call, changes, amend }: Forward): Promise<Answer> {
    const { options, recording } = this;
    const onward: CallOptions = {
      ...options,
      depth: (options.depth ?? 0) + 1,
      tree: recording.tree,
      // A key that is picked at run time is neither lent nor approved.
      lender: undefined,
      isVouchedFor: undefined,
      approval: undefined,
      replayOf: undefined,
      replayer: undefined,
      // A wrapper that spent a use or was approved has a receipt of its own already, which must end.
      ...(recording.receipt && { parent: recording.receipt, receiptId: undefined }),
      ...changes,
    };
    const answer = await new Invocation(
      this.pipeline,
      { ...call, repairs: this.call.repairs },
      onward,
    ).answer();
    if (recording.receipt) await recording.succeed({ forwarded_to: answer.receipt });
    const amended = amend ? await amend(answer) : answer;
    this.isHandedOn = !recording.receipt;
    return amended.ok ? selecting(this.call.select, this.offload())(amended) : amended;
  }
}

const hashesOf = (rows: Row[]): RowHashes =>
  Object.fromEntries(rows.map(({ definition, hash }) => [definition.key, hash]));

function admit(
  row: Row,
  { caller, lender, approval, isVouchedFor }: CallOptions,
): Admission | Promise<Admission> {
  if (isVouchedFor) return {};
  return lender ? lend(lender, caller, row) : caller.admit(row.definition, approval !== undefined);
}

/** The flow that lends a step has been approved and counted as a whole. */
async function lend(lender: Caller, caller: Caller, { definition }: Row): Promise<Admission> {
  await lender.confirm();
  if (caller.isDenied?.(definition)) throw stepDenied(definition.key);
  if (!lender.mayCallUnasked(definition)) throw lenderLacks(definition.key);
  return {};
}
