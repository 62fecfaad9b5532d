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
