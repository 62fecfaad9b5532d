import { GrammarError } from "../../kernel/errors.js";
import { newId } from "../../kernel/hash.js";
import { stringifyJson } from "../../kernel/json.js";
import { now } from "../../util/time.js";
import { type Board, findTask } from "./board.js";
import type { Spec } from "./spec.js";
import type { TaskRecord } from "./tables.js";

export interface NewTask extends Partial<Pick<TaskRecord, "task_id" | "parent_task" | "depth" | "failure">> {
  spec: Spec;
  creator: string;
  fingerprints: string;
}

/** Adds tasks, which may depend on each other in any order, and gives their ids. */
export async function addTasks(board: Board, tasks: NewTask[], receipt: string): Promise<string[]> {
  const added = new Map<string, Spec>();
  const at = now();
  for (const {
    task_id = newId("task"),
    spec,
    creator,
    fingerprints,
    parent_task = null,
    depth = 0,
    failure = null,
  } of tasks) {
    if (await findTask(board.db, task_id))
      throw new GrammarError(
        "exists",
        `There is already a task ${task_id}.`,
        "Give this one another task_id, or none.",
      );
    const { objective, priority } = spec;
    const stored = stringifyJson(spec);
    const counts = { seq: await board.nextSeq(), ready: 0, revision: 1, attempts: 0, lapses: 0, depth };
    const facts = { task_id, objective, priority, creator, parent_task, failure, fingerprints, spec: stored };
    await board.transaction.insert("tasks", [
      { ...facts, ...counts, state: "open", created_at: at, updated_at: at },
    ]);
    await board.transaction.insert("task_revisions", [{ task_id, revision: 1, at, receipt, spec: stored }]);
    board.note(task_id, "task_created", { receipt, parent_task });
    added.set(task_id, spec);
  }
  for (const [id, { depends_on }] of added) await setDependencies(board, id, depends_on);
  // No earlier task can depend on a new one, so a cycle lies wholly among these.
  await refuseCycles([...added.keys()], async (id) => added.get(id)?.depends_on ?? []);
  for (const id of added.keys()) await board.review(id);
  return [...added.keys()];
}

/** Stores a task's next revision. The earlier ones are kept. */
export async function reviseTask(
  board: Board,
  task: TaskRecord,
  spec: Spec,
  receipt: string,
  fields: Partial<TaskRecord> = {},
): Promise<void> {
  const { db } = board;
  const { task_id } = task;
  const revised = { revision: task.revision + 1, spec: stringifyJson(spec) };
  await board.update(task, { ...revised, objective: spec.objective, priority: spec.priority, ...fields });
  await board.transaction.insert("task_revisions", [{ task_id, ...revised, at: now(), receipt }]);
  await db.deleteFrom("task_dependencies").where("task_id", "=", task_id).execute();
  await setDependencies(board, task_id, spec.depends_on);
  // A parent waits for its children just as for its dependencies.
  await refuseCycles([task_id], async (id) => {
    const dependencies = await db
      .selectFrom("task_dependencies")
      .select("depends_on")
      .where("task_id", "=", id)
      .execute();
    const children = await db.selectFrom("tasks").select("task_id").where("parent_task", "=", id).execute();
    return [...dependencies.map(({ depends_on }) => depends_on), ...children.map((child) => child.task_id)];
  });
  await board.review(task_id);
}

export async function refuseDeadDependencies(board: Board, dependencies: string[]): Promise<void> {
  for (const id of dependencies) {
    const dependency = await findTask(board.db, id);
    if (!dependency || dependency.state === "superseded") {
      const problem = dependency ? "was superseded, and will never complete" : "does not exist";
      throw new GrammarError("invalid", `The dependency ${id} ${problem}.`, "Correct depends_on.", {
        argument: "depends_on",
      });
    }
  }
}

async function setDependencies(board: Board, task_id: string, dependencies: string[]): Promise<void> {
  await refuseDeadDependencies(board, dependencies);
  await board.transaction.insert(
    "task_dependencies",
    dependencies.map((depends_on) => ({ task_id, depends_on })),
  );
}

async function refuseCycles(starts: string[], waitsFor: (id: string) => Promise<string[]>): Promise<void> {
  const cleared = new Set<string>();
  const path = new Set<string>();
  const visit = async (id: string): Promise<void> => {
    if (cleared.has(id)) return;
    if (path.has(id)) {
      const cycle = [...[...path].slice([...path].indexOf(id)), id];
      throw new GrammarError(
        "invalid",
        `These tasks would wait for each other in a cycle: ${cycle.join(" → ")}.`,
        "Remove one of those dependencies.",
        { cycle },
      );
    }
    path.add(id);
    for (const next of await waitsFor(id)) await visit(next);
    path.delete(id);
    cleared.add(id);
  };
  for (const id of starts) await visit(id);
}
