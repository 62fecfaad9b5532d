import type { Caller } from "../../kernel/caller.js";
import type { CallContext } from "../../kernel/context.js";
import { type Json, parseStored } from "../../kernel/json.js";
import type { RowDefinition, TestState } from "../../kernel/row.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import type { Needs } from "../../kernel/rows/needs.js";
import { Row } from "../../kernel/rows/row.js";
import type { DirectoryRecord } from "../../kernel/store/schema.js";

type HowItRuns = Pick<RowDefinition, "target" | "auth" | "server"> & {
  machine: string | null;
  needs: string[];
};

/** A row, flat and complete. A visitor is not told how it runs, and only the owner gets the last three fields. */
export type FullView = Omit<RowDefinition, keyof HowItRuns> &
  Partial<HowItRuns> & {
    hash: string;
    test_state: TestState;
    tested_at: string | null;
    invocation_curl: string;
    created_at: string;
    updated_at: string;
    author?: string;
    test_receipt?: string | null;
    last_response?: Json;
  };

/** One line of a list. */
export type BriefView = Pick<
  Summary,
  "key" | "type" | "ontology" | "provider" | "tier" | "test_state" | "what"
> & {
  needs?: string[];
};

export function fullView(record: DirectoryRecord, needs: Needs, { caller, baseUrl }: CallContext): FullView {
  const row = Row.fromRecord(record);
  const { hash, author, test_state, tested_at, test_receipt, created_at, updated_at, last_response } =
    needs.shown(record);
  const view = {
    ...row.definition,
    machine: record.machine,
    hash,
    test_state,
    needs: needs.of(record.key),
    tested_at,
    invocation_curl: row.curl(baseUrl),
    created_at,
    updated_at,
  };
  if (caller.kind === "anonymous") {
    const input_schema = { ...row.definition.input_schema, "x-headers": undefined };
    return {
      ...view,
      content: row.block.text,
      input_schema,
      target: undefined,
      auth: undefined,
      needs: undefined,
      server: undefined,
      machine: undefined,
    };
  }
  if (caller.kind !== "owner") return view;
  return {
    ...view,
    author,
    test_receipt,
    last_response: last_response === null ? null : parseStored(last_response),
  };
}

/** Short views leave out an empty list. Vault names are part of how a row runs, so visitors do not see them. */
export function needsField(key: string, needs: Needs, caller: Caller): { needs?: string[] } {
  const names = caller.kind === "anonymous" ? [] : needs.of(key);
  return names.length > 0 ? { needs: names } : {};
}

export function briefView({ key, type, ontology, provider, tier, test_state, what }: Summary): BriefView {
  return { key, type, ontology, provider, tier, test_state, what };
}
