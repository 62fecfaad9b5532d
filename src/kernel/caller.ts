import { GrammarError } from "./errors.js";
import type { JsonLimits } from "./json.js";
import type { Limits } from "./limits.js";
import type { Effect, RowFacts } from "./row.js";
import type { Transaction } from "./store/store.js";

export const OWNER_ACTOR = "owner";

/** How the command line sends `confirmedOnly`. */
export const CONFIRMED_HEADER = "x-owner-confirmed";
export const NOTHING_CONFIRMED = "nothing";

/** The terms on which one call may go ahead. */
export interface Admission {
  /** Asked of the row, with the effect that it counts as having, and of each step that it is bound to run. */
  needsApproval?(row: RowFacts, effect?: Effect): boolean;
  /** Spends a use, in the transaction that records the call's start. */
  spend?: (transaction: Transaction) => Promise<void>;
}

/** Who is calling. Only `authority` makes these; everything else asks them. */
export interface Caller {
  readonly kind: "owner" | "token" | "anonymous";
  /** The name under which the ledger records this caller: `owner`, `anonymous` or a token's id. */
  readonly actor: string;
  /** The task whose lease this credential is, or was minted from. */
  readonly task?: string;
  /** It is held to fewer rows than its actor has, as an agent is by its TOOLS. */
  readonly isNarrowed?: boolean;
  /**
   * Set when no person need be behind the owner's authority: the command line found the key by itself, or the server
   * acts in the owner's name. It is then the one thing that a person has confirmed, or `NOTHING_CONFIRMED`.
   */
  readonly confirmedOnly?: string;
  /** The vault name that stands in for this one in the caller's calls. */
  vaultNameFor?(name: string): string;
  /** Whether the row shows in this caller's lists and searches. */
  sees(row: RowFacts): boolean;
  mayCall(row: RowFacts): boolean;
  /** Whether its scope takes the row away, so that no flow may lend it. */
  isDenied?(row: RowFacts): boolean;
  /** Whether a call of the row would wait for approval, lent or not. */
  mustAsk?(row: RowFacts): boolean;
  /** Throws if its credential has died. */
  confirm(): Promise<void> | void;
  /** Whether it could make this call with nobody's approval. */
  mayCallUnasked(row: RowFacts): boolean;
  /** Throws unless the caller may call the row at this moment. A call that waited has been counted against a rate already. */
  admit(row: RowFacts, hasWaited?: boolean): Admission | Promise<Admission>;
}

export function outOfScope(key: string): GrammarError {
  return new GrammarError(
    "scope_mismatch",
    `Your token does not reach ${key}.`,
    `Find a row that it does reach with DIR_SEARCH, or ask the owner for a token with the scope row:${key}.`,
  );
}

/** For what lets a held call run. An agent with a shell may read the refusal, so it does not say how to get past it. */
export function requireConfirmation({ confirmedOnly }: Caller, subject: string, act: string): void {
  if (confirmedOnly === undefined || confirmedOnly === subject) return;
  const wait = subject.startsWith("inv_") ? " RECEIPT_WAIT gives a held call's outcome." : "";
  throw new GrammarError(
    "forbidden",
    `Only the owner, in person, may ${act}.`,
    `Leave it to the owner, and do not try another way.${wait}`,
    { unconfirmed: subject },
  );
}

/** For what would hand a token power that it lacks, even when its scope names the row. */
export function requireOwner(caller: Caller, act: string): void {
  if (caller.kind !== "owner")
    throw new GrammarError("scope_mismatch", `Only the owner may ${act}.`, "Ask the owner to do it.");
}

/** What a caller's own JSON is held to. The owner's imports are honestly wider than any call. */
export const jsonLimitsFor = ({ kind }: Caller, limits: Limits): JsonLimits => {
  if (kind === "owner") return limits;
  const { json_depth, json_containers, json_members, request_values } = limits;
  return { json_depth, json_containers, json_members, maxValues: request_values };
};
