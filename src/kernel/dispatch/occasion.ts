import type { Caller } from "../caller.js";
import type { CallTerms, Progress, Tally } from "../capability.js";
import type { Trace } from "../trace.js";
import type { RowHashes } from "../ledger/ledger.js";
import type { ReceiptRecord } from "../store/schema.js";
import type { CallTree } from "./call-tree.js";

/** Where a request comes from, which is known before its caller is. */
export interface Source {
  address?: string;
  trace?: Trace;
}

/** What a door knows about a call, beside the call itself. */
export interface Occasion extends Source {
  caller: Caller;
  baseUrl: string;
  /** Aborting it cancels the call. */
  signal?: AbortSignal;
  /** Aborts when the caller hangs up. That stops only a flow or an agent: one request is better finished. */
  hungUp?(): AbortSignal;
  /** Keeps the request counted as in flight, for a door that answers in a stream. */
  seat?: { keepFor<T>(call: Promise<T>): Promise<T> };
  onProgress?: (update: Progress) => void;
  /** A plain REST read, which leaves no receipt. */
  plainRead?: boolean;
  /** The `Idempotency-Key`, and anything beside the call that a repeat must match. */
  idempotency?: { key: string; context?: string };
}

/** Where a call stands among other calls. */
export interface Position {
  depth: number;
  parent?: string;
  terms?: CallTerms;
  tally?: Tally;
  /** Absent for the first call of a request. */
  tree?: CallTree;
  isConfidential?: boolean;
  /** The rows that an approval further up covers, each at the hash that was approved. */
  approvedSteps?: RowHashes;
  lentBy?: string;
  readOnly?: boolean;
  replayOf?: string;
  replayer?: string;
  /** The id that its receipt must have. */
  receipt?: string;
  /** The pending call that this one carries out, and who approved it. */
  approval?: { pending: ReceiptRecord; by: string };
}
