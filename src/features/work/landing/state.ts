import { GrammarError } from "../../../kernel/errors.js";
import type { ChangeSize, Executor, Repository, RepositoryPlace } from "../../../kernel/host/executor.js";
import { type JsonObject, parseStored, stringifyJson } from "../../../kernel/json.js";
import type { Ledger } from "../../../kernel/ledger/ledger.js";
import { findReceipt } from "../../../kernel/ledger/receipts.js";
import { requireProcesses } from "../../../kernel/process-result.js";
import type { Database } from "../../../kernel/store/store.js";
import type { Services } from "../../../services.js";
import { isMachineAway } from "../machines.js";
import type { TestResult } from "../spec.js";
import { blockersOf, isFinished, requireTask, rootOf, TaskWriter } from "../store.js";
import type { TaskRecord } from "../tables.js";

/** Where a lease's work is to land. It is fixed with the lease, so that whoever holds the token cannot choose. */
export type Target = { branch: string; keep_green: boolean };

/** How a task's work reached its branch. `commit` is `base` when there was no change. */
export type Landing = ChangeSize &
  Record<"branch" | "commit" | "base" | "submitted" | "at", string> & {
    /** Its path. A landing of 0.1.0 has none, and is known only by its commits. */
    repository?: string;
  };

export const targetOf = ({ lease_target }: TaskRecord): Target | undefined =>
  lease_target === null ? undefined : parseStored<Target>(lease_target);

export const landingOf = ({ landing }: Pick<TaskRecord, "landing">): Landing | undefined =>
  landing === null ? undefined : parseStored<Landing>(landing);

export function requireRepository(executor: Executor): Repository {
  const { machine, repository } = executor;
  requireProcesses(executor);
  if (repository) return repository;
  throw new GrammarError(
    "invalid",
    `Work can land on a branch only when the ${machine ? `machine ${machine}` : "server"} has a workspace.`,
    "Ask the owner to start it with --workspace on the repository.",
    { argument: "branch" },
  );
}

/** What a worker needs to start from the branch. */
export type LeaseGit = RepositoryPlace & { branch: string; tip: string; notice?: string };

export async function openTarget(executor: Executor, branch: string, signal: AbortSignal): Promise<LeaseGit> {
  const repository = requireRepository(executor);
  const opened = await repository.openBranch(branch, signal);
  return { ...(await repository.place()), branch, ...opened };
}

// A branch and the database cannot change together. So the outcome is stored first, then the branch moves,
// and then the task completes. After a crash, the landing counts only if its commit is on the branch.

export type Outcome = {
  machine?: string;
  repository: string;
  landing: Landing;
  evidence: JsonObject;
  results: TestResult[];
};

const activeByLedger = new WeakMap<Ledger, Set<string>>();

/** The receipts of the landings that this node is making. One can outlast its call, if that is cancelled. */
export function activeLandings(ledger: Ledger): Set<string> {
  const active = activeByLedger.get(ledger) ?? new Set();
  activeByLedger.set(ledger, active);
  return active;
}

/** Whatever is next for the task depends on whether its last landing reached the branch. */
export async function refuseWhileLanding(db: Database, id: string): Promise<void> {
  const record = await db
    .selectFrom("landings_under_way")
    .select("outcome")
    .where("task_id", "=", id)
    .executeTakeFirst();
  if (!record) return;
  const { machine } = parseStored<Outcome>(record.outcome);
  throw new GrammarError(
    "exists",
    `${id} may have landed, which only the repository that it was landing in can tell.`,
    `Wait until ${machine ? `the machine ${machine} is connected` : "the server runs"} with that repository as its workspace, or supersede the task.`,
  );
}

export async function startLanding(
  writer: TaskWriter,
  { task_id }: TaskRecord,
  receipt: string,
  outcome: Outcome,
): Promise<void> {
  await writer.transaction.insert("landings_under_way", [
    { task_id, receipt, outcome: stringifyJson(outcome) },
  ]);
  writer.note(task_id, "landing_started", { receipt, ...outcome.landing });
}

/** Completes the task if its commit is on the branch, whatever has become of its lease. A second call does nothing. */
export function finishLanding({ ledger }: Services, receipt: string, hasLanded: boolean): Promise<void> {
  return TaskWriter.commit(ledger, async (writer) => {
    const { db } = writer;
    const record = await db
      .deleteFrom("landings_under_way")
      .where("receipt", "=", receipt)
      .returningAll()
      .executeTakeFirst();
    if (!record) return;
    const { landing, evidence, results } = parseStored<Outcome>(record.outcome);
    writer.note(record.task_id, hasLanded ? "landed" : "landing_dropped", { receipt, ...landing });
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
    for (const each of new Set([task, completes])) await writer.update(each, fields);
    if (!isFinished(completes)) await writer.setState(completes, "completed", { reason: null });
  });
}

type Interrupted = Outcome & { task_id: string; receipt: string };

/** The landings that a crash or a lost link has interrupted. */
async function interruptedLandings({ ledger, store: { db } }: Services): Promise<Interrupted[]> {
  const found: Interrupted[] = [];
  for (const { task_id, receipt, outcome } of await db
    .selectFrom("landings_under_way")
    .selectAll()
    .execute()) {
    if (activeLandings(ledger).has(receipt) || (await findReceipt(db, receipt))?.state === "running")
      continue;
    found.push({ ...parseStored<Outcome>(outcome), task_id, receipt });
  }
  return found;
}

/** Finishes the interrupted landings of one computer. With none, it writes nothing and asks no machine. */
export async function recoverLandings(services: Services, machine: string | null = null): Promise<void> {
  for (const { task_id, receipt, landing, ...where } of await interruptedLandings(services)) {
    if ((where.machine ?? null) !== machine) continue;
    const { repository } = await services.executors.on(machine);
    const place = await repository?.place().catch((error: unknown) => {
      if (isMachineAway(error)) throw error;
    });
    if (!repository || !place) continue;
    // A landing in another repository is left to whoever has that. One that has only moved still has the commit.
    if (where.repository !== place.repository && !(await repository.obtain(landing.commit, task_id)))
      continue;
    await finishLanding(services, receipt, await repository.isOnBranch(landing.commit, landing.branch));
  }
}

/** The landings of a machine that is away are kept, and are finished on a later round. */
export async function recoverMachineLandings(services: Services): Promise<void> {
  const machines = (await interruptedLandings(services)).flatMap(({ machine }) => machine ?? []);
  for (const machine of new Set(machines))
    await recoverLandings(services, machine).catch((error: unknown) => {
      if (!(error instanceof GrammarError)) throw error;
    });
}

/** Whether one is still unsettled though its machine is there, so that no return of the machine will settle it. */
export async function hasLandingToRetry(services: Services): Promise<boolean> {
  for (const { machine } of await interruptedLandings(services))
    if (machine && (await services.executors.on(machine).catch(() => undefined))) return true;
  return false;
}
