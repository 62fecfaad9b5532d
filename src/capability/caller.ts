import { GrammarError } from "../core/errors.js";
import type { RowFacts } from "../core/row.js";

/** Who is calling. Only `authority` makes these; everything else asks them. */
export interface Caller {
  readonly kind: "owner" | "token" | "anonymous";
  /** The name under which the ledger records this caller. */
  readonly actor: string;
  /** Whether the row shows in this caller's lists and searches. */
  sees(row: RowFacts): boolean;
  mayCall(row: RowFacts): boolean;
}

export function outOfScope(key: string): GrammarError {
  return new GrammarError(
    "scope_mismatch",
    `Your token does not reach ${key}.`,
    `Find a row that it does reach with DIR_SEARCH, or ask the owner for a token with the scope row:${key}.`,
  );
}
