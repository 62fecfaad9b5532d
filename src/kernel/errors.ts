import type { JsonObject } from "./json.js";

const STATUS_BY_CODE = {
  /** The call waits for a person. Wait for its `receipt` with `RECEIPT_WAIT`. */
  approval_required: 202,
  /** The request could not be read as a call. */
  bad_request: 400,
  /** The arguments do not fit the row. `args` and `ex` repeat its usage. */
  bad_arguments: 400,
  /** There is no credential, or a wrong one. */
  unauthorized: 401,
  /** The token's time is up. */
  token_expired: 401,
  /** The token, or one above it, has been revoked. */
  revoked: 401,
  /** The caller does not reach this row, or may not do this with it. */
  scope_mismatch: 403,
  /** The row, or what it needs of the server, is switched off. */
  disabled: 403,
  /** The request is not allowed from this place or in this way, whatever the scope. */
  forbidden: 403,
  /** A held call was denied, or was not approved in time. */
  denied: 403,
  /** No row has the key. `did_you_mean` has the nearest. */
  unknown_key: 404,
  /** What the call names does not exist, or is not the caller's to see. */
  not_found: 404,
  /** It has changed since the caller read it. The answer has the current hash. */
  STALE: 409,
  /** The name is taken, or the same thing is already under way. */
  exists: 409,
  /** The task's lease has ended, or belongs to another worker. */
  lease_lost: 409,
  /** Something is past a [limit](limits.md), which the answer names. */
  too_large: 413,
  /** A row's definition is wrong. */
  invalid_row: 422,
  /** The call is well formed, and cannot be carried out as it stands. */
  invalid: 422,
  /** A rate or a daily allowance is used up for now. */
  rate_limited: 429,
  /** The token has no uses left. */
  token_exhausted: 429,
  /** The caller, or a call above this one, gave up. */
  cancelled: 499,
  /** The server has a fault, whose cause is in its log. */
  internal: 500,
  /** The API, MCP server, model or command that the row stands for failed. */
  upstream_error: 502,
  /** The server is overloaded, or its database, a machine or a setting that the call needs is missing. */
  unavailable: 503,
  /** The call ran out of time, and may have taken effect. */
  timeout: 504,
} as const;

export type ErrorCode = keyof typeof STATUS_BY_CODE;

export const statusOf = (code: ErrorCode): number => STATUS_BY_CODE[code];

/**
 * The one error type. `fix` is the reader's next step, and `details` join the answer at its top level.
 * Put `ran: true` in the details when something was executed before the failure.
 */
export class GrammarError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly fix: string,
    readonly details: JsonObject = {},
  ) {
    super(message);
  }

  withDetails(details: JsonObject): GrammarError {
    return new GrammarError(this.code, this.message, this.fix, { ...this.details, ...details });
  }
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A connection that fails at each of a name's addresses has no message of its own.
  return error instanceof AggregateError && !error.message ? messageOf(error.errors[0]) : error.message;
}

/** Quotes a user's text for a message, short enough that an error never echoes megabytes. */
export function quoted(text: string, length = 80): string {
  return JSON.stringify(text.length > length ? `${text.slice(0, length)}…` : text);
}

/** The `code` of a system or library error, or an empty string. */
export function errorCode(error: unknown): string {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : "";
}
