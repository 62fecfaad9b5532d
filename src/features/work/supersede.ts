import type { CallContext } from "../../kernel/context.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type { Database } from "../../kernel/store/store.js";
import { reviseTask } from "./graph.js";
import { specOf, withDefaults } from "./spec.js";
import { FINISHED, findTask, isFinished, requireTask, type TaskWriter } from "./store.js";
import type { TaskRecord } from "./tables.js";
import { isAuthor } from "./views.js";

const dependedOn = (id: string): string => `It depends on ${id}, which was superseded.`;
const reasonFor = (id: string): string =>
  `${dependedOn(id)} Give that task a replacement, or revise this one and retry it.`;

export async function dependentsHashOf(db: Database, id: string): Promise<string> {
  const waiting = await db
    .selectFrom("task_dependencies")
    .innerJoin("tasks", "tasks.task_id", "task_dependencies.task_id")
    .select("tasks.task_id")
    .where("depends_on", "=", id)
    .where("state", "not in", FINISHED)
    .orderBy("seq")
    .execute();
  return sha256(waiting.map(({ task_id }) => task_id).join());
}

interface Superseding {
  by?: string;
  reason?: string;
  unblock: boolean;
  expected_dependents?: string;
}

/** Closes a task. Its dependents wait for `by` instead, go on without it, or else wait for the owner. */
export async function supersede(
  writer: TaskWriter,
  task: TaskRecord,
  { by, reason, unblock, expected_dependents }: Superseding,
  { caller, receipt }: CallContext,
): Promise<void> {
  const { task_id } = task;
  if (
    expected_dependents !== undefined &&
    expected_dependents !== (await dependentsHashOf(writer.db, task_id))
  )
    throw new GrammarError(
      "STALE",
      `The tasks that wait for ${task_id} have changed since you read it.`,
      "Read it again with WORK_GET, and decide afresh.",
    );
  await writer.setState(task, "superseded", {
    superseded_by: by ?? null,
    reason: reason ?? (isFinished(task) ? task.reason : null),
  });
  if (by && (await requireTask(writer.db, by)).state === "superseded")
    throw new GrammarError(
      "invalid",
      `${by} cannot replace it, being superseded too.`,
      "Name a task that can complete.",
      { argument: "by" },
    );
  for (const id of await writer.dependentsOf(task_id)) {
    const dependent = await requireTask(writer.db, id);
    if (isFinished(dependent)) continue;
    if (!((by || unblock) && isAuthor(caller, dependent))) {
      await writer.setState(dependent, "needs_owner", { reason: reasonFor(task_id) });
      continue;
    }
    const spec = specOf(dependent);
    const waitedForSuperseded = spec.depends_on.some((other) =>
      dependent.reason?.startsWith(dependedOn(other)),
    );
    const depends_on = spec.depends_on
      .flatMap((other) => (other === task_id ? (by ?? []) : other))
      .filter((other) => other !== id);
    await reviseTask(writer, dependent, withDefaults({ ...spec, depends_on }), receipt);
    if (waitedForSuperseded && dependent.state === "needs_owner") await resume(writer, dependent);
  }
}

/** Puts a task that waited only because of superseded dependencies back in the queue, once it has none. */
async function resume(writer: TaskWriter, task: TaskRecord): Promise<void> {
  for (const id of specOf(task).depends_on)
    if ((await findTask(writer.db, id))?.state === "superseded")
      return writer.update(task, { reason: reasonFor(id) });
  await writer.setState(task, "open", { reason: null });
}
