import { errorOf } from "../../kernel/answer.js";
import type { CallContext } from "../../kernel/context.js";
import type { JsonObject } from "../../kernel/json.js";
import type { RowDraft } from "../../kernel/row.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { nextTurn } from "../../util/pace.js";
import type { Report } from "./merge.js";
import type { Origin } from "./openapi/origins.js";

export type HeldSecret = { name: string; hosts: string[] };

/** The server that an import writes to: over HTTP for the command, and by its own rows from within. */
export interface Destination {
  merge(batch: JsonObject): Promise<Report>;
  putOrigin(origin: Origin): Promise<unknown>;
  row(key: string): Promise<{ hash: string } | undefined>;
  putRow(row: RowDraft & { expected_hash?: string }): Promise<unknown>;
  secrets(): Promise<HeldSecret[]>;
  setSecret(name: string, value: string, hosts: string[]): Promise<unknown>;
  progress(message: string): void;
}

/** Lets other requests have their turn, and stops if the call was cancelled. */
export async function giveWay(signal: AbortSignal): Promise<void> {
  await nextTurn();
  signal.throwIfAborted();
}

export function ownDestination(context: CallContext, directory: Directory): Destination {
  async function call<Result>(key: string, args: JsonObject = {}): Promise<Result> {
    await giveWay(context.signal);
    const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== undefined));
    const answer = await context.call({ key, args: given });
    if (!answer.ok) throw errorOf(answer);
    return answer.result as Result;
  }
  return {
    merge: (batch) => call("DIR_MERGE", batch),
    putOrigin: (origin) => call("DIR_ORIGIN_PUT", origin),
    // Through DIR_GET, a free key would leave a failure among the receipts.
    row: async (key) => (await directory.records([key]))[0],
    putRow: (row) => call("DIR_PUT", row),
    secrets: async () => (await call<{ secrets: HeldSecret[] }>("VAULT_LIST")).secrets,
    setSecret: (name, value, hosts) => call("VAULT_SET", { name, value, hosts }),
    progress: (message) => context.progress({ message }),
  };
}
