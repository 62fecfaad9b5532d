import { type Call, type Failure, failureOf } from "../answer.js";
import { type Account, type Allowances, runsWithoutRoom } from "../authority/allowances.js";
import type { Change, EntryLinks } from "../capability.js";
import type { CallOptions } from "../context.js";
import { type ErrorCode, GrammarError, statusOf } from "../errors.js";
import { hashJson, newId } from "../hash.js";
import type { CallReport, Observer } from "../host/observer.js";
import { type Json, type JsonObject, stringifyJson } from "../json.js";
import type { CallFacts, CallInput, Ledger, StateChange } from "../ledger/ledger.js";
import { claimPending, NotPending } from "../ledger/pending.js";
import { PAUSED } from "../ledger/receipts.js";
import { placementOf } from "../machines/placement.js";
import { LONGEST_KEY } from "../row.js";
import type { Row } from "../rows/row.js";
import { metered } from "../store/metered.js";
import type { ReceiptRecord } from "../store/schema.js";
import type { Transaction } from "../store/store.js";
import { withReceipt } from "./answers.js";
import { CallTree } from "./call-tree.js";
import { AlreadyHeld, claimHold } from "./held-once.js";
import { Payloads } from "./payloads.js";
import { databaseDown, unexpected } from "./refusals.js";
import type { Secrecy } from "./secrecy.js";
import { bytesOf, truncatedFailure, truncatedInput } from "./truncate.js";

/** Roughly what an entry costs beside its payloads, with its receipt, any idempotency key and their indexes. */
const ENTRY_BYTES = 1000;

const isDenial = (code: ErrorCode): boolean => [401, 403, 429].includes(statusOf(code));

type Step = (transaction: Transaction) => Promise<void>;
type Entry = Omit<StateChange, "call" | "isFirst">;

/** One call's receipt, from admission to its last entry. */
export class Recording {
  readonly facts: CallFacts;
  /** Something outside has happened, whatever fails from here on, unless the error says that it has not. */
  ran = false;
  usage?: JsonObject;
  headers?: JsonObject;
  readonly tree: CallTree;
  readonly payloads: Payloads;
  /** The allowances that pay for what the call stores. */
  readonly accounts?: Account[];
  /** What the latest entry to carry the input held. */
  private storedInput?: CallInput;
  private readonly startedAt = performance.now();
  private opened: boolean;
  /** False for a call that leaves no receipt unless it changes something. */
  private readonly wanted: boolean;
  /** Set while the call is still recorded as pending. Its next entry claims it, in this actor's name. */
  private approvedBy?: string;
  private row?: Row;
  private machine?: string;
  private state: CallReport["state"] = "ok";
  private error?: ErrorCode;
  /** It is a script that stopped at a held call, and can go on. */
  private isPaused = false;

  constructor(
    private readonly parts: { ledger: Ledger; allowances: Allowances; observer: Observer },
    private readonly call: Call,
    private readonly options: Omit<CallOptions, "baseUrl">,
  ) {
    const { caller, plainRead, receiptId, parent, task, replayOf, approval, lentBy, tree } = options;
    this.facts = approval?.pending ?? {
      id: receiptId ?? newId("inv"),
      key: call.key.slice(0, LONGEST_KEY).toUpperCase() || null,
      row_hash: null,
      actor: caller.actor,
      parent: parent ?? null,
      task: task ?? caller.task ?? null,
      replay_of: replayOf ?? null,
      repairs: null,
      lent_by: lentBy ?? null,
      preview: call.shape ? 1 : 0,
    };
    this.wanted = !plainRead && caller.kind !== "anonymous";
    this.accounts = options.accounts ?? parts.allowances.accountsOf(caller, options.address);
    this.opened = approval !== undefined;
    this.approvedBy = approval?.by;
    this.tree = tree ?? new CallTree(parts.ledger);
    this.tree.add(this.facts.id, parent, this.opened);
    this.payloads = new Payloads(call, this.facts.id, this.tree, options.isConfidential === true);
  }

  /** The id, once there is an entry to find under it. */
  get receipt(): string | undefined {
    return this.opened ? this.facts.id : undefined;
  }

  get ms(): number {
    return Math.round((performance.now() - this.startedAt) * 100) / 100;
  }

  /** The call as it now stands, for logs and metrics. */
  report(): CallReport {
    const { facts, options, row } = this;
    return {
      receipt: this.receipt,
      parent: facts.parent ?? undefined,
      key: row?.definition.key,
      type: row?.definition.type,
      actor: facts.actor,
      address: options.address,
      trace_id: options.trace?.id,
      state: this.isPaused ? "pending" : this.state,
      preview: this.call.shape || undefined,
      error: this.error,
      ms: this.ms,
    };
  }

  noteRow(row: Row, secrecy: Secrecy): void {
    this.row = row;
    this.machine = placementOf(row, this.options)?.machine;
    this.facts.row_hash ??= row.hash;
    this.payloads.noteRow(secrecy);
  }

  /** Refuses a call that would store something, if there is no room for it. */
  requireRoom({ definition: { key, effect } }: Row): void {
    const { caller, approval } = this.options;
    const { allowances } = this.parts;
    // An approved call was let in when it began to wait, and a refusal now would deny it for good.
    if (approval || (!this.wanted && (effect === "read" || this.call.shape))) return;
    if (this.call.shape || !runsWithoutRoom(key, caller)) allowances.requireRoom(this.accounts);
  }

  /** `step` commits with the entry, or neither does. */
  start(step?: Step): Promise<void> {
    return this.record(() => ({ state: "running" }), step);
  }

  /** Gives the receipt that waits: this one, or that of the same call made earlier. */
  async hold(
    request: Json,
    expiresAt: string,
    terms: Pick<CallInput, "narrowed" | "read_only" | "steps">,
    checkCap: Step,
  ): Promise<Pick<ReceiptRecord, "id" | "expires_at">> {
    this.parts.allowances.requireRoom(this.accounts);
    const { payloads } = this;
    const { id, parent: _parent, ...facts } = this.facts;
    const input = (): CallInput => ({ ...payloads.input(true), ...terms });
    // A script that makes one call twice means two calls.
    const occurrence = this.options.script?.occurrence || undefined;
    const hash = hashJson({ ...facts, ...input(), occurrence });
    this.state = "pending";
    try {
      await this.record(
        () => ({ state: "pending", input: input(), output: payloads.redacted(request), expiresAt }),
        async (transaction) => {
          await claimHold(transaction, this.parts.ledger, hash, id);
          await checkCap(transaction);
        },
      );
      return { id, expires_at: expiresAt };
    } catch (error) {
      if (error instanceof AlreadyHeld) return error.pending;
      throw error;
    }
  }

  async succeed(result: Json): Promise<Json> {
    if (this.call.shape) await this.payloads.noteRefusal();
    if (this.wanted || this.opened) await this.record(() => this.success(result));
    return result;
  }

  /** Records any error, and gives the answer for it. */
  async fail(error: unknown): Promise<Failure> {
    const failure = failureOf(error instanceof GrammarError ? error : unexpected());
    if (this.headers) failure.headers = this.headers;
    if (!(error instanceof GrammarError && error.details.ran === false)) failure.ran ||= this.ran;
    if (this.call.shape) failure.preview = true;
    // An approved call that can no longer start has been denied, whatever the reason.
    const denied = (isDenial(failure.error) && !failure.ran) || this.approvedBy !== undefined;
    const isCutOff = failure.ran && failure.state === "interrupted";
    this.state = denied ? "denied" : isCutOff ? "interrupted" : "failed";
    this.error = failure.error;
    this.isPaused = failure.script_receipt === this.facts.id;
    try {
      // A call with no receipt may still have a secret that its parent's must lose.
      if (this.wanted || this.opened) await this.payloads.noteRefusal(failure);
      if (this.opened || (this.wanted && (failure.ran || this.parts.allowances.takeRefusal(this.accounts))))
        await this.record(() => this.failure(failure));
      return withReceipt(failure, this.receipt);
    } catch (ledgerError) {
      // Someone else has decided this pending call, and the receipt is theirs to finish.
      if (ledgerError instanceof NotPending) return failureOf(ledgerError);
      this.state = "failed";
      this.error = "unavailable";
      this.isPaused = false;
      this.reportFault(ledgerError);
      // A first entry may have been committed though the connection was lost before the database said so.
      this.parts.ledger.unfinished.add(this.facts.id);
      const cause = ledgerError instanceof GrammarError ? ledgerError : databaseDown();
      return { ...failureOf(cause), ran: failure.ran, receipt: this.receipt };
    } finally {
      // By now it is known whether the call has a receipt.
      if (!(error instanceof GrammarError)) this.reportFault(error);
    }
  }

  private reportFault(error: unknown): void {
    this.parts.observer.callFaulted(error, this.report(), this.payloads.texts);
  }

  /** Applies a change and records it in one transaction. */
  async commit(change: Change): Promise<Json> {
    const { ledger } = this.parts;
    const author = { actor: this.options.caller.actor, receipt: this.facts.id };
    let bytes = 0;
    const count = (more: number): void => {
      bytes += more;
    };
    const result = await this.tree.write(this.facts.id, () =>
      ledger.store.transaction(async (transaction) => {
        const links: EntryLinks = {};
        await this.options.withChange?.(transaction);
        const counted = this.accounts ? metered(transaction, count) : transaction;
        const changed = await change.apply({ ...counted, author }, links);
        const entry = this.changeOf({ ...this.success(changed), ...links });
        await ledger.recordIn(transaction, [entry]);
        transaction.afterCommit(() => this.charge(entry, bytes));
        return changed;
      }),
    );
    this.opened = true;
    return result;
  }

  private success(result: Json): Entry {
    const { payloads, ms } = this;
    return { state: "ok", output: payloads.result(result), headers: payloads.headers(this.headers), ms };
  }

  /** Of a call that did not run, only so much is kept, since anyone with a dead token can make one. */
  private failure(failure: Failure): Entry {
    const { payloads, state, ms } = this;
    const entry = {
      state,
      output: payloads.failure(failure),
      error: this.isPaused ? PAUSED : failure.error,
      ms,
    };
    if (failure.ran) return entry;
    const input = this.opened ? undefined : truncatedInput(payloads.input());
    return { ...entry, input, output: truncatedFailure(entry.output) };
  }

  private charge({ input, output, headers }: Partial<StateChange>, changedBytes = 0): void {
    if (!this.accounts) return;
    const bytes = ENTRY_BYTES + bytesOf(input) + bytesOf(output) + bytesOf(headers) + changedBytes;
    this.parts.allowances.charge(this.accounts, bytes);
  }

  /** The entry is made only when its turn comes, by when more may be known to be secret. */
  private async record(entry: () => Entry, step?: Step): Promise<void> {
    const { approvedBy } = this;
    const { ledger } = this.parts;
    await this.tree.write(this.facts.id, async () => {
      const change = this.changeOf(entry());
      if (!step && approvedBy === undefined) {
        // Before the commit, so that the calls which share it see each other's bytes.
        await ledger.record(change, this.accounts && ((bytes) => this.charge({}, bytes)));
      } else {
        await ledger.store.transaction(async (transaction) => {
          if (approvedBy !== undefined) await claimPending(transaction.db, this.facts.id);
          await step?.(transaction);
          await ledger.recordIn(transaction, [change]);
        });
        this.charge(change);
      }
      this.storedInput = change.input ?? this.storedInput;
    });
    this.opened = true;
    this.approvedBy = undefined;
  }

  private changeOf({ input = this.payloads.input(), ...entry }: Entry): StateChange {
    const { facts, approvedBy, call, options } = this;
    const action = approvedBy ? "approve" : call.shape ? "shape" : "call";
    return {
      call: facts,
      isFirst: !this.opened,
      usage: this.usage,
      input: this.isStored(input)
        ? undefined
        : { replayer: options.replayer, machine: this.machine, ...input },
      by: { actor: approvedBy ?? facts.actor, action },
      ...entry,
    };
  }

  private isStored({ args, withheld }: CallInput): boolean {
    if (!this.opened || this.tree.wasRewritten(this.facts.id)) return false;
    if (!this.row) return true;
    // An approved call's input is in its pending entry, whole.
    const { storedInput: stored = { args } } = this;
    return (
      stored.withheld === withheld &&
      (stored.args === args || stringifyJson(stored.args) === stringifyJson(args))
    );
  }
}
