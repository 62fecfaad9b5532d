import type { Change, EntryLinks } from "../capability/capability.js";
import { type Call, type Failure, failureOf } from "../core/answer.js";
import { type ErrorCode, GrammarError, statusOf } from "../core/errors.js";
import { newId } from "../core/hash.js";
import { type Json, type JsonObject, stringsIn } from "../core/json.js";
import type { CallReport, Observer } from "../core/observer.js";
import { LONGEST_KEY } from "../core/row.js";
import type { Row } from "../directory/row.js";
import type { CallFacts, CallInput, Ledger, StateChange } from "../ledger/ledger.js";
import { claimPending, NotPending } from "../ledger/pending.js";
import type { Transaction } from "../store/store.js";
import type { Occasion, Position } from "./occasion.js";
import { databaseDown, unexpected } from "./refusals.js";
import { NOTHING_WITHHELD, type Withholding, withoutCredentials } from "./withholding.js";

const isDenial = (code: ErrorCode): boolean => [401, 403, 429].includes(statusOf(code));

type Step = (transaction: Transaction) => Promise<void>;
type Entry = Omit<StateChange, "call" | "input">;

/** One call's receipt, from admission to its last entry. */
export class Recording {
  readonly facts: CallFacts;
  /** Something outside has happened, whatever fails from here on, unless the error says that it has not. */
  ran = false;
  usage?: JsonObject;
  headers?: JsonObject;
  /** Until the row is known, nothing says which of the arguments are secret. */
  private input: CallInput = { args: null, withheld: true };
  private readonly startedAt = performance.now();
  private withholding = NOTHING_WITHHELD;
  private opened: boolean;
  /** False for a call that leaves no receipt unless it changes something. */
  private readonly wanted: boolean;
  /** Set while the call is still recorded as pending. Its next entry claims it, in this actor's name. */
  private approvedBy?: string;
  private row?: Row;
  private state: CallReport["state"] = "ok";
  private error?: ErrorCode;

  constructor(
    private readonly parts: { ledger: Ledger; observer: Observer },
    private readonly call: Call,
    private readonly occasion: Pick<Occasion, "caller" | "plainRead" | "address" | "trace">,
    { receipt, parent, replayOf, approval, terms, lentBy }: Position,
  ) {
    const { caller, plainRead } = occasion;
    this.facts = approval?.pending ?? {
      id: receipt ?? newId("inv"),
      key: call.key.slice(0, LONGEST_KEY).toUpperCase() || null,
      row_hash: null,
      actor: caller.actor,
      parent: parent ?? null,
      task: terms?.task ?? caller.task ?? null,
      replay_of: replayOf ?? null,
      repairs: null,
      lent_by: lentBy ?? null,
    };
    this.wanted = !plainRead && caller.kind !== "anonymous";
    this.opened = approval !== undefined;
    this.approvedBy = approval?.by;
  }

  /** The id, once there is an entry to find under it. */
  get receipt(): string | undefined {
    return this.opened ? this.facts.id : undefined;
  }

  get ms(): number {
    return Math.round((performance.now() - this.startedAt) * 100) / 100;
  }

  get withholdsArguments(): boolean {
    return this.storedInput().withheld === true;
  }

  /** The call as it now stands, for logs and metrics. */
  report(): CallReport {
    const { facts, occasion, row } = this;
    return {
      receipt: this.receipt,
      parent: facts.parent ?? undefined,
      key: row?.definition.key,
      type: row?.definition.type,
      actor: facts.actor,
      address: occasion.address,
      trace_id: occasion.trace?.id,
      state: this.state,
      error: this.error,
      ms: this.ms,
    };
  }

  noteRow(row: Row, withholding: Withholding): void {
    const { body, args } = this.call;
    const given = args ?? body ?? null;
    this.row = row;
    this.withholding = withholding;
    this.facts.row_hash ??= row.hash;
    this.input = inputOf(given, withholding.unbound(given));
  }

  noteArguments(args: JsonObject): void {
    this.input = inputOf(args, this.withholding.bound(args));
  }

  /** `step` commits with the entry, or neither does. */
  start(step?: Step): Promise<void> {
    return this.record({ state: "running" }, step);
  }

  hold(request: Json, expiresAt: string, narrowed?: boolean): Promise<void> {
    this.input.narrowed = narrowed;
    this.state = "pending";
    return this.record({ state: "pending", output: request, expiresAt });
  }

  async succeed(result: Json): Promise<Json> {
    if (this.wanted || this.opened) await this.record(this.success(result));
    return result;
  }

  /** Records any error, and gives the answer for it. */
  async fail(error: unknown): Promise<Failure> {
    const failure = failureOf(error instanceof GrammarError ? error : unexpected());
    if (this.headers) failure.headers = this.headers;
    if (!(error instanceof GrammarError && error.details.ran === false)) failure.ran ||= this.ran;
    // Arguments that do not fit may have put part of a secret under another name.
    if (this.input.withheld) this.input.args = this.withholding.unbound(this.input.args);
    // An approved call that can no longer start has been denied, whatever the reason.
    const denied = (isDenial(failure.error) && !failure.ran) || this.approvedBy !== undefined;
    this.state = denied ? "denied" : "failed";
    this.error = failure.error;
    try {
      if (this.wanted || this.opened) {
        await this.record({
          state: this.state,
          output: withoutCredentials(failure),
          error: failure.error,
          ms: this.ms,
        });
      }
      return { ...failure, receipt: this.receipt };
    } catch (ledgerError) {
      // Someone else has decided this pending call, and the receipt is theirs to finish.
      if (ledgerError instanceof NotPending) return failureOf(ledgerError);
      this.state = "failed";
      this.error = "unavailable";
      this.reportFault(ledgerError);
      // A first entry may have been committed though the connection was lost before the database said so.
      this.parts.ledger.unfinished.add(this.facts.id);
      return { ...failureOf(databaseDown()), ran: failure.ran, receipt: this.receipt };
    } finally {
      // By now it is known whether the call has a receipt.
      if (!(error instanceof GrammarError)) this.reportFault(error);
    }
  }

  private reportFault(error: unknown): void {
    const { body, args } = this.call;
    this.parts.observer.callFaulted(
      error,
      this.report(),
      stringsIn([this.input.args ?? null, args ?? body ?? null]),
    );
  }

  /** Applies a change and records it in one transaction. */
  async commit(change: Change): Promise<Json> {
    const { ledger } = this.parts;
    const result = await ledger.store.transaction(async (transaction) => {
      const links: EntryLinks = {};
      const changed = await change.apply(transaction, links);
      await ledger.recordIn(transaction, [this.changeOf({ ...this.success(changed), ...links })]);
      return changed;
    });
    this.opened = true;
    return result;
  }

  private success(result: Json): Entry {
    const output = this.withholding.result(result);
    if (output !== result) this.input.withheld = true;
    return { state: "ok", output, ms: this.ms };
  }

  private async record(entry: Entry, step?: Step): Promise<void> {
    const { approvedBy } = this;
    const { ledger } = this.parts;
    if (!step && approvedBy === undefined) await ledger.record(this.changeOf(entry));
    else {
      await ledger.store.transaction(async (transaction) => {
        if (approvedBy !== undefined) await claimPending(transaction.db, this.facts.id);
        await step?.(transaction);
        await ledger.recordIn(transaction, [this.changeOf(entry)]);
      });
    }
    this.opened = true;
    this.approvedBy = undefined;
  }

  private changeOf(entry: Entry): StateChange {
    const { facts, approvedBy, call } = this;
    const action = approvedBy ? "approve" : call.shape ? "shape" : "call";
    return {
      call: facts,
      usage: this.usage,
      input: this.opened ? undefined : this.storedInput(),
      by: { actor: approvedBy ?? facts.actor, action },
      ...entry,
    };
  }

  private storedInput(): CallInput {
    const args = withoutCredentials(this.input.args);
    return args === this.input.args ? this.input : { args, withheld: true };
  }
}

const inputOf = (given: Json, args: Json): CallInput =>
  args === given ? { args } : { args, withheld: true };
