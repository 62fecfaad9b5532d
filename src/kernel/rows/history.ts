import type { Transaction } from "../store/store.js";
import { keepFirstVersion, keepVersion, lockLatest, OUTSIDE } from "../store/versions.js";
import { type Row, SERVER } from "./row.js";

/** Adds a write to the history of the object `row:KEY`. Without `after`, it is a deletion. */
export async function keepRowVersion(
  transaction: Transaction,
  key: string,
  before: string | undefined,
  after: Row | undefined,
): Promise<void> {
  const path = `row:${key}`;
  const author = transaction.author ?? { actor: SERVER, receipt: null };
  const first = before === undefined && after && { path, content: after.json, hash: after.hash };
  if (first && (await keepFirstVersion(transaction, first, author))) return;
  // A row that is older than its history has a state that no version holds yet.
  const replaced = await keepVersion(transaction, await lockLatest(transaction, path), before, OUTSIDE);
  await keepVersion(transaction, replaced, after?.json, author);
}
