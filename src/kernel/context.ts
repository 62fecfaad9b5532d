import type { Answer, Call } from "./answer.js";
import type { Account } from "./authority/allowances.js";
import type { Caller } from "./caller.js";
import type { CallTree } from "./dispatch/call-tree.js";
import type { JsonObject } from "./json.js";
import type { RowHashes } from "./ledger/ledger.js";
import type { Offload } from "./metering/offload.js";
import type { ReceiptRecord } from "./store/schema.js";
import type { Transaction } from "./store/store.js";
import type { Trace } from "./trace.js";

/** Without a `progress` of its own, an update counts as one more. */
export type Progress = { progress?: number; total?: number; message?: string };

/** Puts an MCP server's question to the caller's user, and gives the answer. It rejects if the client cannot ask it. */
export type Elicit = (question: JsonObject, signal: AbortSignal) => Promise<JsonObject>;

/** The part of a call's context that is set before it starts: by a door, or by the row that makes the call. */
export interface CallOptions {
  // A nested call inherits this group, unless the row that makes it says otherwise.
  caller: Caller;
  /** Where this caller reaches the server, with no trailing slash. */
  baseUrl: string;
  address?: string;
  /** The trace that the caller is part of, to pass on upstream. */
  trace?: Trace;
  onProgress?(update: Progress): void;
  elicit?: Elicit;
  /** A REST read or a page's, which leaves no receipt. */
  plainRead?: boolean;
  /** Only rows whose effect is `read` may run. */
  readOnly?: boolean;
  /** The task in whose audit trail its entries go. */
  task?: string;
  /** The joined machine of the task that is being tested. A row that starts a process is given the one to start it on. */
  machine?: string;
  /** Where commands run, in place of the workspace. */
  cwd?: string;
  /** It is, or is part of, a task's test or `setup`. */
  isTest?: boolean;
  /** It is, or is part of, a flow's step. */
  isInFlow?: boolean;
  /** A row above it chose the caller, and may show the result to someone else. */
  isDelegated?: boolean;
  /** The author of a flow that lent a step at or above this call. The caller sees only the outcome. */
  lentBy?: string;
  /** It handles a secret, so its arguments and result are not recorded. */
  isConfidential?: boolean;
  /** The rows that an approval covers, each at the hash that was approved. */
  approvedSteps?: RowHashes;
  /**
   * The script's call that it is, or is part of: its `place` in that run, what tells it from equal calls that wait for
   * approval beside it, and how many scripts wait for it.
   */
  script?: { place: string; occurrence: number | string; depth: number };
  /** The allowances of whoever made the outermost call, which pay for what is stored beneath it. */
  accounts?: Account[];
  /** What all the calls of one request share. The first call makes it. */
  tree?: CallTree;

  // The rest holds for one call.
  /** How many calls it is nested in. */
  depth?: number;
  /** The receipt under which its own goes. */
  parent?: string;
  /** Aborting it cancels the call. */
  cancelSignal?: AbortSignal;
  /** Aborts when the caller hangs up. That stops a flow, an agent, tags and work off the thread, but one request is better finished. */
  hungUp?(): AbortSignal;
  /** Keeps the request counted as in flight until the call ends, for a door that answers in a stream. */
  keepInFlight?<Result>(call: Promise<Result>): Promise<Result>;
  /** Awaited between the calls of one request, so that other callers get their share of the serving thread. */
  takeTurn?: () => Promise<void> | undefined;
  /**
   * The `Idempotency-Key`, and anything beside the call that a repeat must match. Visitors share one name, so
   * only a key that a page made at random holds for them.
   */
  idempotency?: { key: string; context?: string; isRandom?: boolean };
  /** Commits with the call's change, or neither does. */
  withChange?: (transaction: Transaction) => Promise<void>;
  /** The id that its receipt must have. */
  receiptId?: string;
  /** Admits the call in the caller's place. Whatever the row does, it still does as the caller. */
  lender?: Caller;
  /** The door has itself checked the caller's right to this row, so no scope need reach it and no use is spent. */
  isVouchedFor?: boolean;
  timeoutMs?: number;
  /** How long the machine that runs its command lets that run. */
  machineTimeoutMs?: number;
  /** It is a task's own command, which runs on the task's `machine` wherever LOCAL_EXEC does. */
  isTaskCommand?: boolean;
  /** Variables for a command. */
  env?: Record<string, string>;
  /** The caller wrote the address beforehand, so if that is the owner, it may be a private one. */
  addressIsAuthors?: boolean;
  replayOf?: string;
  /** Who asked for the replay, where that is not the caller. */
  replayer?: string;
  /** The pending call that this one carries out, and who approved it. */
  approval?: { pending: ReceiptRecord; by: string };
}

/** All that is known of one call, as its row sees it. */
export interface CallContext extends CallOptions {
  tree: CallTree;
  /** The id of this call's receipt. */
  receipt: string;
  /** Aborted, with a GrammarError as its reason, when the row's time is up or the caller cancels. */
  readonly signal: AbortSignal;
  /** Calls another row. Its receipt goes under this call's. */
  call(call: Call, changes?: Partial<CallOptions>): Promise<Answer>;
  /** Resolves once the call has its answer, and its receipt. */
  ended: () => Promise<void>;
  /** Does costly work away from the serving thread. */
  offload: Offload;
  progress(update: Progress): void;
  /** Puts this call's later entries in a task's audit trail. */
  tieToTask(task: string): void;
  /** Keeps what a model used on the receipt, however the call ends. */
  recordUsage(usage: JsonObject): void;
  /** Gives the caller an upstream's response headers, beside the result or the failure. */
  noteHeaders(headers: Record<string, string>): void;
}
