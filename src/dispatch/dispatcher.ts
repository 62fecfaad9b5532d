import { noCredential } from "../authority/authority.js";
import { Secrets } from "../authority/secrets.js";
import type { Vault } from "../authority/vault.js";
import { type Caller, outOfScope } from "../capability/caller.js";
import { type CallContext, Change, Forward, type Outcome, type Progress } from "../capability/capability.js";
import { type Answer, type Call, type Failure, failureOf } from "../core/answer.js";
import { GrammarError } from "../core/errors.js";
import type { Json } from "../core/json.js";
import { type Limits, overLimit } from "../core/limits.js";
import { compileSelect } from "../core/select.js";
import type { Directory } from "../directory/directory.js";
import { type Row, SERVER } from "../directory/row.js";
import type { Ledger } from "../ledger/ledger.js";
import { bindArguments, validateArguments } from "./bind.js";
import { Deadline } from "./deadline.js";
import { Recording } from "./recording.js";
import type { Execution, Runner } from "./runner.js";

/** What a door knows about a call, beside the call itself. */
export interface Occasion {
  caller: Caller;
  baseUrl: string;
  /** Aborting it cancels the call. */
  signal?: AbortSignal;
  onProgress?: (update: Progress) => void;
  /** A plain REST read, which leaves no receipt. */
  plainRead?: boolean;
}

/** Where a call stands in a tree of calls. */
interface Position {
  parent?: string;
  depth: number;
  readOnly?: boolean;
}

export interface DispatcherParts {
  directory: Directory;
  ledger: Ledger;
  vault: Vault;
  runner: Runner;
  limits: Limits;
  reportFault(error: unknown): void;
}

/** The one way to call a row: find it, check scope, bind arguments, run, blank secrets, record, answer. */
export class Dispatcher {
  private readonly inFlight = new Set<Promise<Answer>>();

  constructor(private readonly parts: DispatcherParts) {}

  /** Never throws: a failure is an answer. */
  async dispatch(call: Call, occasion: Occasion): Promise<Answer> {
    const answering = this.answer(call, occasion, { depth: 0 });
    this.inFlight.add(answering);
    const answer = await answering;
    this.inFlight.delete(answering);
    return answer;
  }

  /** Records a request that a door could not turn into a call. */
  refuse(caller: Caller, key: string | null, error: unknown): Promise<Failure> {
    return this.fail(new Recording(this.parts.ledger, caller.kind !== "anonymous", { key }, caller), error);
  }

  /** Resolves when the calls now running have been answered. */
  async idle(): Promise<void> {
    await Promise.all(this.inFlight);
  }

  private async answer(call: Call, occasion: Occasion, position: Position): Promise<Answer> {
    const { caller, plainRead } = occasion;
    const { directory, ledger, limits } = this.parts;
    const recording = new Recording(
      ledger,
      !plainRead && caller.kind !== "anonymous",
      call,
      caller,
      position.parent,
    );
    let row: Row | undefined;
    let result: Json;
    let select: ((value: Json) => Json) | undefined;
    try {
      if (position.depth > limits.call_depth)
        throw overLimit("The depth of calls", "call_depth", limits.call_depth);
      row = await directory.require(call.key, caller);
      const declared = row.plan.kind === "fn" ? directory.functions.get(row.plan.name) : undefined;
      recording.noteRow(row, declared?.secret ?? [], call);
      admit(row, caller, position);
      select = call.select ? compileSelect(call.select) : undefined;
      const isOwnRow = row.author === SERVER;
      const misfit = isOwnRow ? declared?.misfit : undefined;
      const args = bindArguments(row.definition.input_schema, call, { maxDepth: limits.json_depth, misfit });
      recording.noteArguments(args);
      // A capability checks its own arguments, against the declaration that its schema came from.
      if (!isOwnRow) await validateArguments(row, args);
      const execution = this.parts.runner(row, args);
      const outcome = call.shape
        ? execution.shape()
        : await this.execute(row, execution, recording, occasion, position);
      if (outcome instanceof Forward) {
        const onward = {
          ...position,
          depth: position.depth + 1,
          readOnly: position.readOnly || outcome.readOnly,
        };
        return this.answer({ ...outcome.call, select: call.select }, occasion, onward);
      }
      result = outcome instanceof Change ? await recording.commit(directory.store, outcome) : outcome;
      if (!(outcome instanceof Change)) await recording.succeed(result);
    } catch (error) {
      const repeatsUsage =
        error instanceof GrammarError && error.code === "bad_arguments" && !error.details.ex;
      return this.fail(recording, repeatsUsage && row ? error.withDetails(row.usage()) : error);
    }
    const { receipt, ms } = recording;
    try {
      return {
        ok: true,
        ran: !call.shape,
        key: row.definition.key,
        result: select ? select(result) : result,
        receipt,
        ms,
      };
    } catch (error) {
      const fix = `The call itself succeeded, so do not repeat it. Select from its result with RECEIPT_READ ${receipt}.`;
      return { ...failureOf(this.asGrammarError(error)), ran: true, fix, receipt };
    }
  }

  private async execute(
    row: Row,
    execution: Execution,
    recording: Recording,
    occasion: Occasion,
    position: Position,
  ): Promise<Outcome> {
    const secrets =
      row.secrets.length > 0 ? await this.parts.vault.open(row.secrets, execution.secretsHost) : Secrets.NONE;
    const deadline = new Deadline(row.definition.timeout_ms, occasion.signal);
    const context: CallContext = {
      caller: occasion.caller,
      baseUrl: occasion.baseUrl,
      get signal() {
        return deadline.signal;
      },
      call: (child) =>
        this.answer(
          child,
          { ...occasion, signal: deadline.signal },
          { ...position, parent: recording.facts.id, depth: position.depth + 1 },
        ),
      progress: (update) => occasion.onProgress?.(update),
    };
    try {
      const run = execution.prepare(secrets);
      if (execution.reachesOutside) await recording.start();
      const outcome = await deadline.run(() => run(context));
      recording.ran = execution.reachesOutside;
      return outcome instanceof Change || outcome instanceof Forward
        ? outcome
        : secrets.blank(outcome ?? null);
    } catch (error) {
      throw secrets.blankFault(error);
    }
  }

  private async fail(recording: Recording, error: unknown): Promise<Failure> {
    const failure = failureOf(this.asGrammarError(error));
    failure.ran ||= recording.ran;
    try {
      await recording.fail(failure);
      return { ...failure, receipt: recording.receipt };
    } catch (ledgerError) {
      this.parts.reportFault(ledgerError);
      const unrecorded = new GrammarError(
        "unavailable",
        "The server cannot write to its database.",
        "Try again shortly; if ran is true, check first whether the call took effect. The owner can read the cause in the server's log.",
      );
      return { ...failureOf(unrecorded), ran: failure.ran, receipt: recording.receipt };
    }
  }

  private asGrammarError(error: unknown): GrammarError {
    if (error instanceof GrammarError) return error;
    this.parts.reportFault(error);
    return new GrammarError(
      "internal",
      "The server failed unexpectedly.",
      "Try again. If it fails again, tell the owner, who can read the cause in the server's log.",
    );
  }
}

function admit({ definition }: Row, caller: Caller, { readOnly }: Position): void {
  const { key, enabled, effect } = definition;
  if (!caller.mayCall(definition)) throw caller.kind === "anonymous" ? noCredential() : outOfScope(key);
  if (!enabled)
    throw new GrammarError(
      "disabled",
      `${key} is disabled.`,
      "Find another row with DIR_SEARCH, or ask the owner to enable it.",
    );
  if (readOnly && effect !== "read") {
    throw new GrammarError(
      "scope_mismatch",
      `The effect of ${key} is ${effect}, and DISPATCH_READ runs only read rows.`,
      "Call it with DISPATCH.",
    );
  }
}
