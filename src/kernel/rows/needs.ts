import { LRUCache } from "lru-cache";
import type { Caller } from "../caller.js";
import { GrammarError } from "../errors.js";
import { parseStored } from "../json.js";
import type { TestState } from "../row.js";
import type { DirectoryRecord } from "../store/schema.js";
import type { DocBlock } from "../syntax/doc-block.js";
import { keysOf } from "../syntax/flow/tree.js";
import { type Plan, parsePlan } from "../syntax/plan.js";

/** What the directory asks about the vault. */
export interface SecretLookup {
  /** The secrets that a call opens. An agent's depend on the server's settings. */
  usedBy(plan: Plan): string[];
  /** Those that the caller lacks, each with its name in the vault. */
  missing(secrets: Iterable<string>, caller: Caller): Promise<Map<string, string>>;
}

/** A row's own secrets, and the keys of its steps. */
export type Uses = { secrets: string[]; steps: string[] };

type Written = Pick<DirectoryRecord, "type" | "target" | "auth" | "server">;

const NOTHING: Uses = { secrets: [], steps: [] };
const VAULT_VARIABLE = /\$\{?[A-Za-z_]/;

export const usesOf = (plan: Plan, lookup: SecretLookup): Uses => ({
  secrets: lookup.usedBy(plan),
  steps: plan.kind === "flow" ? keysOf(plan.flow) : [],
});

/** Reads stored rows' uses. An import's thousands of rows differ in nothing that matters here, and share one. */
export function usesReader(lookup: SecretLookup): (record: Written, block: DocBlock) => Uses {
  const shared = new LRUCache<string, Uses>({ max: 1000 });
  const parse = (record: Written, block: DocBlock): Uses => {
    try {
      const server = record.server === null ? null : parseStored(record.server);
      return usesOf(parsePlan({ ...record, server }, block), lookup);
    } catch (error) {
      // One row that no longer parses must not break every list.
      if (error instanceof GrammarError) return NOTHING;
      throw error;
    }
  };
  return (record, block) => {
    const { type, target, auth, server } = record;
    if ((type !== "http" && type !== "mcp") || VAULT_VARIABLE.test(target) || VAULT_VARIABLE.test(block.rest))
      return parse(record, block);
    const credentials = `${server}\n${auth}`;
    const uses = shared.get(credentials) ?? parse(record, block);
    if (uses !== NOTHING) shared.set(credentials, uses);
    return uses;
  };
}

/** What rows lack, for one caller at one moment. It is never stored, so setting a secret mends its rows at once. */
export class Needs {
  constructor(
    private readonly missing: Map<string, string>,
    private readonly usesByKey: (key: string) => Uses | undefined,
  ) {}

  /** The vault names that the row lacks, or that its steps do, at any depth. */
  of(key: string): string[] {
    if (this.missing.size === 0) return [];
    const names = new Set<string>();
    // A set's iterator also visits what is added on the way.
    const keys = new Set([key]);
    for (const reached of keys) {
      const { secrets, steps } = this.usesByKey(reached) ?? NOTHING;
      for (const step of steps) keys.add(step);
      for (const name of secrets.flatMap((secret) => this.missing.get(secret) ?? [])) names.add(name);
    }
    return [...names].sort();
  }

  /** Shows a row that lacks a secret as untested. Its last outcome shows again once the secret is set. */
  shown<Row extends { key: string; test_state: TestState }>(row: Row): Row {
    const isWithheld = row.test_state !== "untested" && this.of(row.key).length > 0;
    return isWithheld ? { ...row, test_state: "untested" } : row;
  }
}
