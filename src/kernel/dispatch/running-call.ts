import type { Answer, Call } from "../answer.js";
import type { Caller } from "../caller.js";
import type { CallContext, CallOptions, Progress } from "../context.js";
import type { JsonObject } from "../json.js";
import type { CallTree } from "./call-tree.js";
import type { Deadline } from "./deadline.js";
import type { Recording } from "./recording.js";

/** What a nested call takes over from the call that makes it. */
const inherited = (options: CallOptions, tree: CallTree): CallOptions => ({
  caller: options.caller,
  baseUrl: options.baseUrl,
  address: options.address,
  trace: options.trace,
  onProgress: options.onProgress,
  plainRead: options.plainRead,
  readOnly: options.readOnly,
  task: options.task,
  cwd: options.cwd,
  lentBy: options.lentBy,
  isConfidential: options.isConfidential,
  approvedSteps: options.approvedSteps,
  tree,
  depth: (options.depth ?? 0) + 1,
});

/** The context that a row is given. A class, since an object literal with a getter is slow to make and to collect. */
export class RunningCall implements CallContext {
  declare readonly caller: Caller;
  declare readonly baseUrl: string;
  readonly receipt: string;
  readonly tree: CallTree;

  constructor(
    private readonly options: CallOptions,
    private readonly recording: Recording,
    private readonly deadline: Deadline,
    private readonly invoke: (call: Call, options: CallOptions) => Promise<Answer>,
  ) {
    Object.assign(this, options);
    this.receipt = recording.facts.id;
    this.tree = recording.tree;
  }

  get signal(): AbortSignal {
    return this.deadline.signal;
  }

  readonly call = (call: Call, changes: Partial<CallOptions> = {}): Promise<Answer> =>
    this.invoke(call, {
      ...inherited(this.options, this.tree),
      parent: this.receipt,
      task: this.recording.facts.task ?? undefined,
      cancelSignal: this.signal,
      isDelegated: changes.caller !== undefined,
      ...changes,
    });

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
    this.options.onProgress?.(this.options.lentBy ? { ...update, message: undefined } : update);
  };
}
