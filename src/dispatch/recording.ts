import type { Caller } from "../capability/caller.js";
import type { Change } from "../capability/capability.js";
import type { Call, Failure } from "../core/answer.js";
import { type ErrorCode, statusOf } from "../core/errors.js";
import { newId } from "../core/hash.js";
import { isJsonObject, type Json, type JsonObject } from "../core/json.js";
import { type Row, SERVER } from "../directory/row.js";
import type { CallFacts, Ledger, StateChange } from "../ledger/ledger.js";
import type { Store } from "../store/store.js";

const WITHHELD = "[not recorded]";
const LONGEST_KEY = 64;

const isDenial = (code: ErrorCode): boolean => [401, 403, 429].includes(statusOf(code));

/** One call's receipt, from admission to its last entry. */
export class Recording {
  readonly facts: CallFacts;
  /** Something outside has happened, whatever fails from here on. */
  ran = false;
  private readonly startedAt = performance.now();
  private secretFields: string[] = [];
  private withholdsAllArguments = false;
  private opened = false;

  constructor(
    private readonly ledger: Ledger,
    /** False for a call that leaves no receipt unless it changes something. */
    private readonly wanted: boolean,
    { key, shape }: { key: string | null; shape?: boolean },
    caller: Caller,
    parent: string | null = null,
  ) {
    this.facts = {
      id: newId("inv"),
      key: key?.slice(0, LONGEST_KEY).toUpperCase() ?? null,
      row_hash: null,
      actor: caller.actor,
      action: shape ? "shape" : "call",
      parent,
      // Until the row is known, nothing says which of the arguments are secret.
      args: null,
    };
  }

  /** The id, once there is an entry to find under it. */
  get receipt(): string | undefined {
    return this.opened ? this.facts.id : undefined;
  }

  get ms(): number {
    return Math.round((performance.now() - this.startedAt) * 100) / 100;
  }

  noteRow(row: Row, secretFields: string[], { body, args }: Call): void {
    this.secretFields = secretFields;
    // A row that wraps a function with secret arguments may pass them under any name.
    this.withholdsAllArguments = secretFields.length > 0 && row.author !== SERVER;
    this.facts.row_hash = row.hash;
    this.facts.args = secretFields.length > 0 ? WITHHELD : (args ?? body ?? null);
  }

  noteArguments(args: JsonObject): void {
    this.facts.args = this.withholdsAllArguments ? WITHHELD : this.withoutSecrets(args);
  }

  start(): Promise<void> {
    return this.record({ state: "running" });
  }

  succeed(result: Json): Promise<void> | undefined {
    return this.wanted || this.opened ? this.record(this.success(result)) : undefined;
  }

  fail(failure: Failure): Promise<void> | undefined {
    if (!this.wanted && !this.opened) return undefined;
    const state = isDenial(failure.error) && !failure.ran ? "denied" : "failed";
    return this.record({ state, output: failure, error: failure.error, ms: this.ms });
  }

  /** Applies a change and records it in one transaction. */
  async commit(store: Store, change: Change): Promise<Json> {
    const result = await store.transaction(async (transaction) => {
      const changed = await change.apply(transaction);
      await this.ledger.recordIn(transaction, [
        { call: this.facts, continues: this.opened, ...this.success(changed) },
      ]);
      return changed;
    });
    this.opened = true;
    return result;
  }

  private success(result: Json): Pick<StateChange, "state" | "output" | "ms"> {
    return { state: "ok", output: this.withoutSecrets(result), ms: this.ms };
  }

  private async record(change: Omit<StateChange, "call" | "continues">): Promise<void> {
    await this.ledger.record({ call: this.facts, continues: this.opened, ...change });
    this.opened = true;
  }

  private withoutSecrets(value: Json): Json {
    const present = isJsonObject(value) ? this.secretFields.filter((name) => value[name] !== undefined) : [];
    if (present.length === 0) return value;
    return { ...(value as JsonObject), ...Object.fromEntries(present.map((name) => [name, WITHHELD])) };
  }
}
