import type { Caller } from "../capability/caller.js";
import type { Progress } from "../capability/capability.js";
import type { Answer, Call, Failure } from "../core/answer.js";
import type { GrammarError } from "../core/errors.js";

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

export interface Dispatcher {
  /** Never throws: a failure is an answer. */
  dispatch(call: Call, occasion: Occasion): Promise<Answer>;
  /** Records a request that a door could not turn into a call. */
  refuse(caller: Caller, key: string | null, error: GrammarError): Promise<Failure>;
}
