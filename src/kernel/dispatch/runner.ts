import type { Outcome } from "../capability.js";
import type { CallContext, CallOptions } from "../context.js";
import { type Json, type JsonObject, member } from "../json.js";
import type { Effect, RowDefinition } from "../row.js";
import type { Row } from "../rows/row.js";
import type { Lookup, Slot } from "../syntax/template.js";
import type { Secrets } from "../vault/secrets.js";

/** One call of one row, with its arguments bound. Until `withSecrets`'s function runs, nothing has happened. */
export interface PreparedCall {
  /** What would be sent or run, with vault names in place of their values. */
  shape(): Json;
  /** It may change something outside the database, so it is recorded before it starts. */
  reachesOutside: boolean;
  /** The effect that decides whether the call waits for approval, where that is not the row's own. */
  approvalEffect?: Effect;
  /** The other rows that it is bound to run. An approval holds only while they stay as they are. */
  steps?(): Promise<Row[]>;
  /** The receipt of an earlier call whose work it takes up, which its own receipt gives as `repairs`. */
  continues?(options: CallOptions): Promise<string | undefined>;
  /** The vault names that it needs, where the row alone does not say. */
  secretNames?: string[];
  /** The host that the row's secrets are bound for, with any port. */
  secretsHost?: string;
  /** Set when progress restarts the row's timeout: the longest that the call may take in all. */
  longestMs?: number;
  /** Set when it gives an MCP tool's result, to make the row's result of that. */
  fromToolResult?(given: JsonObject): Json;
  withSecrets(secrets: Secrets): (context: CallContext) => Outcome | Promise<Outcome>;
}

export type Runner = (row: Row, args: JsonObject) => PreparedCall;

/** What filling a template needs to know of its row. */
export type RowInputs = { definition: Pick<RowDefinition, "input_schema">; secrets: string[] };

/** For a template that takes no arguments. Without secrets, vault variables stand for themselves. */
export const secretLookup =
  (secrets?: Secrets): Lookup =>
  (slot) => {
    if (!("secret" in slot)) return undefined;
    return secrets ? secrets.valueOf(slot.secret) : `$${slot.secret}`;
  };

/** Gives a template its values. */
export function lookupFor(row: RowInputs, args: JsonObject, secrets?: Secrets): Lookup {
  const ofSecret = secretLookup(secrets);
  return (slot) => ("secret" in slot ? ofSecret(slot) : member(args, argumentName(row, slot)));
}

export const argumentName = (row: RowInputs, slot: Slot): string =>
  "secret" in slot ? `$${slot.secret}` : (row.definition.input_schema["x-arg-order"][slot.argument] ?? "");
