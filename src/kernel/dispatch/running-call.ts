import type { Answer, Call } from "../answer.js";
import type { Caller } from "../caller.js";
import type { CallContext, CallOptions, Progress } from "../context.js";
import { GrammarError } from "../errors.js";
import type { JsonObject } from "../json.js";
import type { Offload } from "../metering/offload.js";
import type { CallTree } from "./call-tree.js";
import type { Recording } from "./recording.js";

/** Ends a call when its time is up or its caller cancels. Most calls never need the signal, so it is made on demand. */
export class Deadline {
  private controller?: AbortController;
  private timer?: ReturnType<typeof setTimeout>;
  private restartsUntil = 0;
  private progressCameLate = false;

  constructor(
    private readonly timeoutMs: number,
    private readonly cancelled?: AbortSignal,
    /** With this, progress restarts the timeout until so long has passed. */
    private readonly longestMs?: number,
  ) {}

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    return this.controller.signal;
  }

  noteProgress(): void {
    if (performance.now() < this.restartsUntil) this.timer?.refresh();
    else this.progressCameLate = true;
  }

  /** Work that `stopsItself` is only signalled, and is awaited until it has. */
  async run<T>(work: () => T | Promise<T>, { stopsItself = false } = {}): Promise<T> {
    if (this.cancelled?.aborted) throw this.cancellation(false);
    const working = work();
    if (!(working instanceof Promise)) return working;
    let stop = (_reason: GrammarError): void => {};
    const stopped = new Promise<never>((_resolve, reject) => {
      stop = (reason) => {
        if (!stopsItself) reject(reason);
        this.controller ??= new AbortController();
        this.controller.abort(reason);
      };
    });
    this.timer = setTimeout(() => stop(this.timeout()), this.timeoutMs);
    if (this.longestMs) this.restartsUntil = performance.now() + this.longestMs - this.timeoutMs;
    const onCancel = (): void => stop(this.cancellation(true));
    this.cancelled?.addEventListener("abort", onCancel);
    try {
      return await Promise.race([stopped, working]);
    } finally {
      clearTimeout(this.timer);
      this.timer = undefined;
      this.cancelled?.removeEventListener("abort", onCancel);
    }
  }

  private timeout(): GrammarError {
    return new GrammarError(
      "timeout",
      this.whyItEnded(),
      "If it changes something, check whether it took effect before you repeat it. Otherwise ask for less, or raise the row's timeout_ms.",
      { ran: true, timeout_ms: this.timeoutMs },
    );
  }

  private whyItEnded(): string {
    const { timeoutMs, longestMs = 0 } = this;
    if (this.progressCameLate && longestMs > timeoutMs)
      return `The call went on past the limit upstream_call_seconds (${longestMs / 1000}), and was stopped.`;
    return `The call did not finish${longestMs ? ", or report progress," : ""} within ${timeoutMs} ms, and was stopped.`;
  }

  private cancellation(ran: boolean): GrammarError {
    const reason: unknown = this.cancelled?.reason;
    if (reason instanceof GrammarError) return reason.withDetails({ ran });
    return new GrammarError(
      "cancelled",
      "The caller cancelled the call.",
      "Check whether it took effect before you repeat it.",
      { ran },
    );
  }
}

/** What a nested call takes over from the call that makes it. */
const inherited = (options: CallOptions, tree: CallTree): CallOptions => ({
  caller: options.caller,
  baseUrl: options.baseUrl,
  address: options.address,
  trace: options.trace,
  onProgress: options.onProgress,
  elicit: options.elicit,
  plainRead: options.plainRead,
  readOnly: options.readOnly,
  task: options.task,
  machine: options.machine,
  cwd: options.cwd,
  isTest: options.isTest,
  isInFlow: options.isInFlow,
  lentBy: options.lentBy,
  isConfidential: options.isConfidential,
  approvedSteps: options.approvedSteps,
  script: options.script,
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
    readonly offload: Offload,
    readonly ended: () => Promise<void>,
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
      accounts: this.recording.accounts,
      task: this.recording.facts.task ?? undefined,
      cancelSignal: this.signal,
      isDelegated: this.options.isDelegated || changes.caller !== undefined,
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
