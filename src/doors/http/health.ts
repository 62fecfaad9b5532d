import { failureOf } from "../../kernel/answer.js";
import { GrammarError } from "../../kernel/errors.js";
import { readHead } from "../../kernel/ledger/chain.js";
import type { Store } from "../../kernel/store/store.js";
import { respond } from "./io.js";

export interface HealthParts {
  store: Store;
  /** Whether this node's latest heartbeat was written. */
  canWrite(): boolean;
}

async function faultOf({ store, canWrite }: HealthParts): Promise<GrammarError | undefined> {
  try {
    await readHead(store.db);
  } catch {
    return new GrammarError("unavailable", "The database does not answer.", "Check that it is running.");
  }
  if (store.disk?.measure()) return store.disk.refusal();
  if (canWrite()) return undefined;
  return new GrammarError(
    "unavailable",
    "The database answers, but cannot be written to.",
    "Check whether its disk is full. The server's log has the cause.",
  );
}

export async function serveHealth(parts: HealthParts): Promise<Response> {
  const fault = await faultOf(parts);
  return respond(fault ? failureOf(fault) : { ok: true });
}
