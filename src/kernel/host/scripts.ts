import type { Turn } from "./turn.js";

/** With the same answers in the same order, a script always does the same. */
export interface Script {
  /** The body of an async function. */
  code: string;
  /** JSON text, as all values here are, since that is copied quickest. */
  input: string;
  /** What its clock always reads, in milliseconds since 1970. */
  now: number;
  /** Seeds `Math.random`. */
  seed: number;
}

export interface ScriptCall {
  key: string;
  /** Absent if the script gave none. */
  args?: string;
  /** It asked for `{ result, headers }`. */
  withHeaders: boolean;
  line?: number;
}

/** A failure's fields are put on the error that `call` throws. */
export type ScriptAnswer = { value: string } | { failure: string };

export type ScriptEnd =
  | { kind: "returned"; result: string }
  /** `call` is set if it is that call's failure, counting from 0, and the line is then the call's. */
  | { kind: "threw"; message: string; fix?: string; line?: number; column?: number; call?: number };

/** What a script did until it had to wait. One that waits with no call unanswered has ended, as `threw`. */
export interface ScriptStep {
  calls: ScriptCall[];
  end?: ScriptEnd;
  /** What it gave to `console.log` meanwhile. */
  logs: string[];
}

/** A step rejects with a GrammarError when the script passes a limit, with `line` if that is known, or is cancelled. */
export interface RunningScript {
  start(): Promise<ScriptStep>;
  /** Answers the oldest call that has no answer yet. */
  answer(answer: ScriptAnswer): Promise<ScriptStep>;
  /** Frees it, at any moment. */
  close(): void;
}

export interface ScriptEngine {
  /** `depth` is how many scripts wait for this one. It never queues behind them. */
  open(script: Script, turn: Turn, depth: number): Promise<RunningScript>;
}
