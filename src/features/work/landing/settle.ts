import { type JsonObject, parseStored, stringifyJson } from "../../../kernel/json.js";
import { findReceipt } from "../../../kernel/ledger/receipts.js";
import { Board, blockersOf, isFinished, requireTask, rootOf } from "../board.js";
import type { WorkParts } from "../parts.js";
import type { TestResult } from "../spec.js";
import type { TaskRecord } from "../tables.js";
import type { Landing } from "./target.js";

// A branch and the database cannot change together. So the outcome is stored first, then the branch moves,
// and then the task completes. After a crash, the branch says which of the two it was.

export type Outcome = { repository: string; landing: Landing; evidence: JsonObject; results: TestResult[] };

/** The receipts of the landings that this process is making. One can outlast its call, if that is cancelled. */
export const inHand = new Set<string>();

export async function announceLanding(
  board: Board,
  { task_id }: TaskRecord,
  receipt: string,
  outcome: Outcome,
): Promise<void> {
  await board.transaction.insert("landings_under_way", [
    { task_id, receipt, outcome: stringifyJson(outcome) },
  ]);
  board.note(task_id, "landing_started", { receipt, ...outcome.landing });
}

/** Completes the task if its commit is on the branch, whatever has become of its lease. Only the first to come acts. */
export function concludeLanding({ ledger }: WorkParts, receipt: string, hasLanded: boolean): Promise<void> {
  return Board.commit(ledger, async (board) => {
    const { db } = board;
    const record = await db
      .deleteFrom("landings_under_way")
      .where("receipt", "=", receipt)
      .returningAll()
      .executeTakeFirst();
    if (!record) return;
    const { landing, evidence, results } = parseStored<Outcome>(record.outcome);
    board.note(record.task_id, hasLanded ? "landed" : "landing_dropped", { receipt, ...landing });
    if (!hasLanded) return;
    const task = await requireTask(db, record.task_id);
    const root = await rootOf(db, task);
    const fields = {
      landing: stringifyJson(landing),
      evidence: stringifyJson(evidence),
      results: stringifyJson(results),
    };
    // It was the root's tests that passed, and its repairs complete with it.
    const completes = (await blockersOf(db, root.task_id)).length === 0 ? root : task;
    for (const each of new Set([task, completes])) await board.update(each, fields);
    if (!isFinished(completes)) await board.move(completes, "completed", { reason: null });
  });
}

/** Concludes the landings that were cut short. With none, it writes nothing. */
export async function settleLandings(parts: WorkParts): Promise<void> {
  const { db } = parts.ledger.store;
  const { repository } = parts.host;
  if (!repository) return;
  for (const { receipt, outcome } of await db.selectFrom("landings_under_way").selectAll().execute()) {
    if (inHand.has(receipt) || (await findReceipt(db, receipt))?.state === "running") continue;
    const { landing, repository: path } = parseStored<Outcome>(outcome);
    // Another repository's is for the node that has it.
    if (path !== (await repository.place().catch(() => undefined))?.repository) continue;
    await concludeLanding(parts, receipt, await repository.isOnBranch(landing.commit, landing.branch));
  }
}
