import { type ExpressionBuilder, sql } from "kysely";
import { revokeToken } from "../../kernel/authority/tokens.js";
import { Change } from "../../kernel/capability.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { Json, JsonObject } from "../../kernel/json.js";
import type { Ledger, Note } from "../../kernel/ledger/ledger.js";
import type { Schema } from "../../kernel/store/schema.js";
import type { Database, Transaction } from "../../kernel/store/store.js";
import { now, pacer } from "../../util/time.js";
import type { TaskRecord, TaskState } from "./tables.js";

export const FINISHED: TaskState[] = ["completed", "superseded"];

export const isFinished = ({ state }: Pick<TaskRecord, "state">): boolean => FINISHED.includes(state);

/** A condition for tasks on one machine. `null` is the server's own computer. */
export const isOn = (machine: string | null) => (task: ExpressionBuilder<Schema, "tasks">) =>
  task("machine", machine === null ? "is" : "=", machine);

export function findTask(db: Database, id: string): Promise<TaskRecord | undefined> {
  return db.selectFrom("tasks").selectAll().where("task_id", "=", id).executeTakeFirst();
}

export const noSuchTask = (id: string): GrammarError =>
  new GrammarError(
    "not_found",
    `There is no task ${quoted(id)}.`,
    "Use the task_id from your lease, or find it with WORK_LIST.",
  );

export async function requireTask(db: Database, id: string): Promise<TaskRecord> {
  const task = await findTask(db, id);
  if (!task) throw noSuchTask(id);
  return task;
}

/** The task that a repair is ultimately for. */
export const rootOf = async (db: Database, task: TaskRecord): Promise<TaskRecord> =>
  task.parent_task ? rootOf(db, await requireTask(db, task.parent_task)) : task;

/** The dependencies that have not completed. */
export async function blockersOf(db: Database, id: string): Promise<string[]> {
  const blockers = await db
    .selectFrom("task_dependencies as edge")
    .innerJoin("tasks", "tasks.task_id", "edge.depends_on")
    .select(["tasks.task_id", "tasks.state"])
    .where("edge.task_id", "=", id)
    .execute();
  return blockers
    .filter(({ state }) => state !== "completed")
    .map(({ task_id }) => task_id)
    .sort();
}

export function childrenOf(db: Database, id: string): Promise<TaskRecord[]> {
  return db.selectFrom("tasks").selectAll().where("parent_task", "=", id).orderBy("seq").execute();
}

/** A task's unfinished repairs, and theirs. */
export async function repairsOf(db: Database, id: string): Promise<TaskRecord[]> {
  const repairs: TaskRecord[] = [];
  for (const child of await childrenOf(db, id))
    if (!isFinished(child)) repairs.push(child, ...(await repairsOf(db, child.task_id)));
  return repairs;
}

/**
 * Changes tasks inside one transaction. These transactions run one at a time, so each sees the whole task graph.
 * Every change of state goes through `setState`, which also updates the task's parent, children and dependents.
 */
export class TaskWriter {
  readonly db: Database;
  private readonly notes: Note[] = [];
  private readonly pace = pacer();

  private constructor(readonly transaction: Transaction) {
    this.db = transaction.db;
  }

  /** A change that the dispatcher applies in the transaction that records the call. */
  static change<T extends Json>(ledger: Ledger, work: (writer: TaskWriter) => Promise<T>): Change<T> {
    return new Change((transaction) => TaskWriter.within(ledger, transaction, work));
  }

  /** A change in a transaction of its own, apart from any call's receipt. */
  static commit<T>(ledger: Ledger, work: (writer: TaskWriter) => Promise<T>): Promise<T> {
    return ledger.store.transaction((transaction) => TaskWriter.within(ledger, transaction, work));
  }

  private static async within<T>(
    ledger: Ledger,
    transaction: Transaction,
    work: (writer: TaskWriter) => Promise<T>,
  ): Promise<T> {
    const writer = new TaskWriter(transaction);
    await writer.nextSeq();
    const result = await work(writer);
    // The audit chain is locked last, after any token, so that locks are always taken in one order.
    await ledger.noteIn(transaction, writer.notes);
    return result;
  }

  /** Updating the counter also locks it, which makes other writers wait for this transaction. */
  async nextSeq(): Promise<number> {
    const counter = this.db.updateTable("counters").set((column) => ({ value: column("value", "+", 1) }));
    return (await counter.where("name", "=", "work").returning("value").executeTakeFirstOrThrow()).value;
  }

  note(task: string, action: string, details: JsonObject = {}): void {
    this.notes.push({ action, task, subject: task, details });
  }

  async update(task: TaskRecord, fields: Partial<TaskRecord>): Promise<void> {
    // One change can reach thousands of tasks.
    await this.pace();
    const changes = { ...fields, updated_at: now() };
    Object.assign(task, changes);
    await this.db.updateTable("tasks").set(changes).where("task_id", "=", task.task_id).execute();
  }

  /** Gives a task a new state. Leaving `leased` ends the lease, and `open` becomes `repair_required` while a child is unfinished. */
  async setState(task: TaskRecord, wanted: TaskState, fields: Partial<TaskRecord> = {}): Promise<void> {
    const { db } = this;
    const { task_id, state: before, lease_id } = task;
    const children = (await childrenOf(db, task_id)).filter((child) => !isFinished(child));
    const state = wanted === "open" && children.length > 0 ? "repair_required" : wanted;
    const endsLease = lease_id !== null && state !== "leased";
    if (endsLease) await revokeToken(this.transaction, lease_id);
    const ready = Number(state === "open" && (await this.isUnblocked(task)));
    const completed_at = state === "completed" ? now() : null;
    const lease = endsLease
      ? { lease_id: null, lease_target: null, lease_ttl: null, lease_expires_at: null }
      : {};
    const finished = isFinished({ state }) ? { definition: null } : {};
    await this.update(task, { state, ready, completed_at, ...lease, ...finished, ...fields });
    if (state === before) return;
    this.note(task_id, `task_${state}`, { from: before, reason: task.reason });

    // A child only repairs its parent, whose tests include its own, so it finishes when the parent does.
    for (const child of children) {
      if (isFinished(task))
        await this.setState(
          child,
          state,
          state === "superseded" ? { reason: "Its parent was superseded." } : { reason: null },
        );
      else await this.refreshReadiness(child.task_id);
    }
    if (before === "completed" || state === "completed") await this.refreshDependents(task_id);
    if (isFinished(task) && task.parent_task) await this.refreshReadiness(task.parent_task);
  }

  /** Works out again whether a waiting task can be leased. */
  async refreshReadiness(id: string): Promise<void> {
    const task = await requireTask(this.db, id);
    if (task.state === "open" || task.state === "repair_required") await this.setState(task, "open");
  }

  /** `refreshReadiness` for all of a task's dependents, in one statement. */
  private async refreshDependents(id: string): Promise<void> {
    const dependents = this.db.selectFrom("task_dependencies").select("task_id").where("depends_on", "=", id);
    const isUnblocked = sql<boolean>`not exists (
        select 1 from task_dependencies as edge join tasks as needed on needed.task_id = edge.depends_on
        where edge.task_id = tasks.task_id and needed.state <> 'completed'
      ) and (parent_task is null or exists (
        select 1 from tasks as parent where parent.task_id = tasks.parent_task and parent.state = 'repair_required'
      ))`;
    await this.db
      .updateTable("tasks")
      .set({ ready: sql<number>`case when ${isUnblocked} then 1 else 0 end`, updated_at: now() })
      .where("task_id", "in", dependents)
      .where("state", "=", "open")
      .execute();
  }

  async dependentsOf(id: string): Promise<string[]> {
    const edges = await this.db
      .selectFrom("task_dependencies")
      .select("task_id")
      .where("depends_on", "=", id)
      .execute();
    return edges.map(({ task_id }) => task_id);
  }

  private async isUnblocked({ task_id, parent_task }: TaskRecord): Promise<boolean> {
    if (parent_task && (await requireTask(this.db, parent_task)).state !== "repair_required") return false;
    return (await blockersOf(this.db, task_id)).length === 0;
  }
}
