import { z } from "zod";
import type { Caller } from "../caller.js";
import { Overtaken } from "../capability.js";
import { GrammarError } from "../errors.js";
import { hashJson } from "../hash.js";
import type { Transaction } from "../store/store.js";
import { loginSecret } from "../syntax/auth.js";
import { directoryVersion } from "./change-feed.js";
import type { Directory } from "./directory.js";

/** Rows, by their keys, or a name in the vault. */
type Used = { keys?: string[]; secret?: string };

export const expectedDependents = z
  .string()
  .optional()
  .describe("the hash that DIR_DEPENDENTS gave; it is refused if other rows depend on it now");

export const withFlows = z.boolean().default(false).describe("also delete the flows that would lose a step");

export const hashOfKeys = (keys: string[]): string => hashJson(keys).slice(0, 32);

/** The keys of the other rows that would stop working, through any depth of flows, as far as the caller sees them. */
export async function dependentsOf(
  directory: Directory,
  caller: Caller,
  { keys = [], secret }: Used,
): Promise<string[]> {
  const rows = await directory.catalog.all();
  const names = secret === undefined ? [] : [secret, loginSecret(secret)];
  const flowsByStep = new Map<string, string[]>();
  const reached = new Set(keys);
  for (const { key, uses } of rows) {
    if (uses.secrets.some((name) => names.includes(name))) reached.add(key);
    for (const step of uses.steps) {
      const flows = flowsByStep.get(step) ?? [];
      flows.push(key);
      flowsByStep.set(step, flows);
    }
  }
  // A set's iterator also visits what is added on the way.
  for (const key of reached) for (const flow of flowsByStep.get(key) ?? []) reached.add(flow);
  for (const key of keys) reached.delete(key);
  return rows.filter((row) => reached.has(row.key) && caller.sees(row)).map(({ key }) => key);
}

/** For a change's transaction, before it writes a row. */
export type Guard = (transaction: Transaction) => Promise<void>;

/**
 * The catalog cannot be read inside a transaction. Call this before reading it, and the guard runs the row afresh if
 * any row was written in between.
 */
export async function guardDirectory({ store, catalog }: Directory): Promise<Guard> {
  const version = await directoryVersion(store.db);
  catalog.invalidate();
  return async ({ db }) => {
    // The write changes nothing, and makes other writers of rows wait.
    const held = await db
      .updateTable("counters")
      .set({ value: version })
      .where("name", "=", "directory")
      .where("value", "=", version)
      .returning("value")
      .executeTakeFirst();
    if (!held) throw new Overtaken();
  };
}

export function requireSameKeys(expected: string | undefined, keys: string[]): void {
  if (expected === undefined || expected === hashOfKeys(keys)) return;
  throw new GrammarError(
    "STALE",
    "The rows that this would affect are not those that you were shown.",
    "Look at them again, and send the new hash.",
  );
}

/** Refuses a change whose caller expected other dependents. One who named none is not checked. */
export async function expectDependents(
  directory: Directory,
  caller: Caller,
  used: Used,
  expected: string | undefined,
): Promise<Guard | undefined> {
  if (expected === undefined) return undefined;
  const guard = await guardDirectory(directory);
  requireSameKeys(expected, await dependentsOf(directory, caller, used));
  return guard;
}
