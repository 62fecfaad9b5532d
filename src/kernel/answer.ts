import { type ErrorCode, GrammarError, statusOf } from "./errors.js";
import type { Json, JsonObject } from "./json.js";

/** One invocation. Its arguments are either `body` (positional, split on pipes) or `args`. */
export type Call = {
  key: string;
  body?: string;
  args?: Json[] | JsonObject;
  /** JMESPath applied to the result. The receipt keeps the whole result. */
  select?: string;
  /** Show the redacted request and run nothing. */
  shape?: boolean;
  /** The receipt of a failure that this call mends. */
  repairs?: string;
  /** A route or a page means the server's own row, and must not call a user's that had the key first. */
  isServersOwn?: boolean;
};

export type Success = JsonObject & {
  ok: true;
  ran: boolean;
  key: string;
  result: Json;
  /** It was made with `shape`, so `result` is the request and nothing ran. */
  preview?: true;
  /** The upstream's response headers that a caller may need, such as `link`. */
  headers?: JsonObject;
  receipt?: string;
  ms: number;
};

export type Failure = JsonObject & {
  ok: false;
  ran: boolean;
  error: ErrorCode;
  message: string;
  fix: string;
  receipt?: string;
};

/** Where an answer carries an MCP tool's result as it was given, for the MCP door to pass on. JSON leaves it out. */
export const TOOL_RESULT = Symbol("tool result");

export type Answer = (Success | Failure) & { [TOOL_RESULT]?: JsonObject };

export function failureOf(error: GrammarError): Failure {
  const { code, message, fix, details } = error;
  return { ok: false, ran: false, error: code, message, fix, ...details };
}

/** Turns a failed answer back into the error that it came from. */
export function errorOf(failure: Failure): GrammarError {
  const { ok: _ok, error, message, fix, ...details } = failure;
  return new GrammarError(error, message, fix, details);
}

export const statusOfAnswer = (answer: { ok: true } | Failure): number =>
  answer.ok ? 200 : statusOf(answer.error);
