import { z } from "zod";
import type { Caller } from "../../../kernel/caller.js";
import { Change } from "../../../kernel/capability.js";
import type { JsonObject } from "../../../kernel/json.js";
import {
  dependentsOf,
  guardDirectory,
  hashOfKeys,
  requireSameKeys,
  withFlows,
} from "../../../kernel/rows/dependents.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { DirectoryWriter } from "../../../kernel/rows/writer.js";
import type { Transaction } from "../../../kernel/store/store.js";

export const REMOVAL_ARGS = {
  dry_run: z
    .boolean()
    .default(false)
    .describe("only give the rows, the flows that use them, and a hash of both"),
  expected_hash: z.string().optional().describe("the hash that a dry run gave"),
  with_flows: withFlows,
};

export type Removal = { removed: string[]; flows: string[]; hash: string };

interface Source<Facts> {
  /** Its rows' keys, and what else the result says of it. */
  find(): Promise<{ keys: string[]; facts: Facts }>;
  forget(transaction: Transaction, facts: Facts): Promise<void>;
}

/** Removes an MCP server or a description together with its rows. */
export async function removeSource<Facts extends JsonObject>(
  directory: Directory,
  caller: Caller,
  { dry_run, expected_hash, with_flows }: z.output<z.ZodObject<typeof REMOVAL_ARGS>>,
  source: Source<Facts>,
): Promise<(Facts & Removal) | Change<Facts & Removal>> {
  const guard = await guardDirectory(directory);
  const { keys, facts } = await source.find();
  const removed = keys.toSorted();
  const flows = await dependentsOf(directory, caller, { keys });
  const all = [...removed, ...flows];
  const result = { ...facts, removed, flows, hash: hashOfKeys(all) };
  if (dry_run) return result;
  requireSameKeys(expected_hash, all);
  return new Change(async (transaction) => {
    await guard(transaction);
    const writer = await DirectoryWriter.begin(directory, transaction);
    await writer.delete((with_flows ? all : removed).map((key) => ({ key })));
    await source.forget(transaction, facts);
    return result;
  });
}
