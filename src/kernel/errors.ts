import type { JsonObject } from "./json.js";

const STATUS_BY_CODE = {
  approval_required: 202,
  bad_request: 400,
  bad_arguments: 400,
  unauthorized: 401,
  token_expired: 401,
  revoked: 401,
  scope_mismatch: 403,
  disabled: 403,
  forbidden: 403,
  denied: 403,
  unknown_key: 404,
  not_found: 404,
  STALE: 409,
  exists: 409,
  lease_lost: 409,
  too_large: 413,
  invalid_row: 422,
  invalid: 422,
  rate_limited: 429,
  token_exhausted: 429,
  cancelled: 499,
  internal: 500,
  upstream_error: 502,
  unavailable: 503,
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
