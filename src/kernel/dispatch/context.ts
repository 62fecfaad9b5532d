import type { Caller } from "../caller.js";
import type { CallContext, CallTerms, Progress, Tally } from "../capability.js";
import type { Answer, Call } from "../answer.js";
import type { JsonObject } from "../json.js";
import type { Trace } from "../trace.js";
import type { Deadline } from "./deadline.js";
import type { Occasion, Position } from "./occasion.js";
import type { Recording } from "./recording.js";

type Invoke = (call: Call, occasion: Occasion, position: Position) => Promise<Answer>;

/** What a running row is given. A class, since an object literal with a getter is slow to make and to collect. */
export class RunningCall implements CallContext {
  readonly caller: Caller;
  readonly receipt: string;
  readonly baseUrl: string;
  readonly terms: CallTerms;
  readonly tally: Tally;
  readonly isLent: boolean;
  readonly approvedBy?: string;

  constructor(
    private readonly occasion: Occasion,
    private readonly position: Position,
    private readonly recording: Recording,
    private readonly deadline: Deadline,
    private readonly invoke: Invoke,
  ) {
    this.caller = occasion.caller;
    this.receipt = recording.facts.id;
    this.baseUrl = occasion.baseUrl;
    this.terms = position.terms ?? {};
    this.tally = position.tally ?? { steps: 0, turns: 0, tokens: 0 };
    this.isLent = position.lentBy !== undefined;
    this.approvedBy = position.approval?.by;
  }

  get trace(): Trace | undefined {
    return this.occasion.trace;
  }

  get signal(): AbortSignal {
    return this.deadline.signal;
  }

  readonly call = (child: Call, given?: CallTerms): Promise<Answer> => {
    const { position, tally } = this;
    const terms = { cwd: this.terms.cwd, ...given };
    const { caller = this.caller, unlinked, task = this.recording.facts.task ?? undefined } = terms;
    const links = unlinked ? { terms } : { parent: this.receipt, terms: { ...terms, task } };
    const lentBy = position.lentBy ?? (terms.isLent ? terms.lender?.actor : undefined);
    return this.invoke(
      child,
      { ...this.occasion, caller, signal: terms.signal ?? this.signal },
      {
        depth: position.depth + 1,
        readOnly: position.readOnly,
        tally,
        tree: this.recording.tree,
        isConfidential: position.isConfidential || terms.isConfidential,
        approvedSteps: position.approvedSteps,
        lentBy,
        ...links,
      },
    );
  };

  readonly tieToTask = (task: string): void => {
    this.recording.facts.task = task;
  };

  readonly recordUsage = (usage: JsonObject): void => {
    this.recording.usage = usage;
  };

  readonly noteHeaders = (headers: Record<string, string>): void => {
    this.recording.headers = Object.keys(headers).length > 0 ? headers : undefined;
  };

  readonly progress = (update: Progress): void => {
    this.deadline.noteProgress();
    this.occasion.onProgress?.(this.isLent ? { ...update, message: undefined } : update);
  };
}
