import { OWNER_ACTOR } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { canonicalJson, newId } from "../../kernel/hash.js";
import { stringifyJson } from "../../kernel/json.js";
import { now } from "../../util/time.js";
import { type AcceptanceTest, blocks, type Failure, type Spec, specOf, type TestResult } from "./spec.js";
import { childrenOf, findTask, isFinished, requireTask, type TaskWriter } from "./store.js";
import type { TaskRecord } from "./tables.js";

export interface NewTask extends Partial<Pick<TaskRecord, "task_id" | "parent_task" | "depth" | "failure">> {
  spec: Spec;
  creator: string;
  fingerprints: string;
}

/** Adds tasks, which may depend on each other in any order, and gives their ids. */
export async function addTasks(writer: TaskWriter, tasks: NewTask[], receipt: string): Promise<string[]> {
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
    if (await findTask(writer.db, task_id))
      throw new GrammarError(
        "exists",
        `There is already a task ${task_id}.`,
        "Give this one another task_id, or none.",
      );
    const { objective, priority, machine = null } = spec;
    const stored = stringifyJson(spec);
    const counts = { seq: await writer.nextSeq(), ready: 0, revision: 1, attempts: 0, lapses: 0, depth };
    const facts = { task_id, objective, priority, creator, parent_task, failure, fingerprints, spec: stored };
    await writer.transaction.insert("tasks", [
      { ...facts, ...counts, machine, state: "open", created_at: at, updated_at: at },
    ]);
    await writer.transaction.insert("task_revisions", [{ task_id, revision: 1, at, receipt, spec: stored }]);
    writer.note(task_id, "task_created", { receipt, parent_task });
    added.set(task_id, spec);
  }
  for (const [id, { depends_on }] of added) {
    await refuseDeadDependencies(writer, depends_on);
    await setDependencies(writer, id, depends_on);
  }
  for (const id of added.keys()) await checkReplaced(writer, await requireTask(writer.db, id));
  // No earlier task can depend on a new one, so a cycle lies wholly among these.
  await refuseCycles([...added.keys()], async (id) => added.get(id)?.depends_on ?? []);
  for (const id of added.keys()) await writer.refreshReadiness(id);
  return [...added.keys()];
}

/** Stores a task's next revision. The earlier ones are kept. */
export async function reviseTask(
  writer: TaskWriter,
  task: TaskRecord,
  spec: Spec,
  receipt: string,
  fields: Partial<TaskRecord> = {},
): Promise<void> {
  const { db } = writer;
  const { task_id } = task;
  const earlier = new Set(specOf(task).depends_on);
  const revised = { revision: task.revision + 1, spec: stringifyJson(spec) };
  const { objective, priority, machine = null } = spec;
  await writer.update(task, { ...revised, objective, priority, machine, ...fields });
  await writer.transaction.insert("task_revisions", [{ task_id, ...revised, at: now(), receipt }]);
  await db.deleteFrom("task_dependencies").where("task_id", "=", task_id).execute();
  // One that was superseded meanwhile must not stand in the way of mending the others.
  await refuseDeadDependencies(
    writer,
    spec.depends_on.filter((id) => !earlier.has(id)),
  );
  await setDependencies(writer, task_id, spec.depends_on);
  await checkReplaced(writer, task);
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
  await writer.refreshReadiness(task_id);
}

export async function refuseDeadDependencies(writer: TaskWriter, dependencies: string[]): Promise<void> {
  for (const id of dependencies) {
    const dependency = await findTask(writer.db, id);
    if (!dependency || dependency.state === "superseded") {
      const problem = dependency ? "was superseded, and will never complete" : "does not exist";
      throw new GrammarError("invalid", `The dependency ${id} ${problem}.`, "Correct depends_on.", {
        argument: "depends_on",
      });
    }
  }
}

async function checkReplaced({ db }: TaskWriter, task: TaskRecord): Promise<void> {
  const refuse = (problem: string, fix: string): GrammarError =>
    new GrammarError("invalid", `${task.task_id} cannot replace ${problem}.`, fix, { argument: "replaces" });
  for (const id of task.parent_task ? [] : (specOf(task).replaces ?? [])) {
    const other = await findTask(db, id);
    if (!other) throw refuse(`${id}, which does not exist`, "Correct replaces.");
    if (id === task.task_id) throw refuse("itself", "Correct replaces.");
    if (other.parent_task) throw refuse(`the repair ${id}`, "Name the task that it repairs.");
    if (task.creator !== OWNER_ACTOR && task.creator !== other.creator)
      throw refuse(`${id}, which someone else created`, "Ask the owner to create this task.");
  }
}

async function setDependencies(writer: TaskWriter, task_id: string, dependencies: string[]): Promise<void> {
  await writer.transaction.insert(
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
        { cycle, field: "depends_on" },
      );
    }
    path.add(id);
    for (const next of await waitsFor(id)) await visit(next);
    path.delete(id);
    cleared.add(id);
  };
  for (const id of starts) await visit(id);
}

const MAX_DEPTH = 3;

/** A failure with the tests that showed it. Without any, its child must pass them all. */
export type Finding = { failure: Failure; tests?: AcceptanceTest[]; note?: string };

/** Opens one child for each distinct failure, unless an unfinished one has it already, and gives their ids. */
export async function openChildren(
  writer: TaskWriter,
  parent: TaskRecord,
  findings: Finding[],
  receipt: string,
): Promise<string[]> {
  const spec = specOf(parent);
  const unfinished = (await childrenOf(writer.db, parent.task_id)).filter((child) => !isFinished(child));
  const ids: string[] = [];
  for (const failure of new Set(findings.map((finding) => canonicalJson(finding.failure)))) {
    const alike = findings.filter((finding) => canonicalJson(finding.failure) === failure);
    const [{ failure: named, note }] = alike as [Finding];
    const acceptance = [...new Set(alike.flatMap(({ tests }) => tests ?? spec.acceptance))];
    const objective = `Repair ${parent.task_id}: ${named.invariant}`;
    const detail = [
      `A failure of class ${named.failure_class} in ${named.layer}, while working on: ${parent.objective}`,
      note,
      spec.detail,
    ];
    const child = {
      spec: { ...spec, objective, detail: detail.filter(Boolean).join("\n\n"), acceptance, depends_on: [] },
      creator: parent.creator,
      fingerprints: parent.fingerprints,
      parent_task: parent.task_id,
      depth: parent.depth + 1,
      failure,
    };
    const existing = unfinished.find((candidate) => candidate.failure === failure);
    ids.push(...(existing ? [existing.task_id] : await addTasks(writer, [child], receipt)));
  }
  return ids;
}

/** Counts a failed attempt and opens its children. At either cap the task goes to the owner. */
export async function recordFailure(
  writer: TaskWriter,
  task: TaskRecord,
  findings: Finding[],
  receipt: string,
): Promise<string[]> {
  await writer.update(task, { attempts: task.attempts + 1 });
  if (task.depth >= MAX_DEPTH) {
    await writer.setState(task, "needs_owner", {
      reason: `It failed too, and repairs go only ${MAX_DEPTH} deep.`,
    });
    return [];
  }
  const children = await openChildren(writer, task, findings, receipt);
  if (task.attempts >= specOf(task).max_attempts)
    await writer.setState(task, "needs_owner", {
      reason: `It failed ${task.attempts === 1 ? "once" : `${task.attempts} times`}.`,
    });
  return children;
}

/** Supersedes a task's unfinished repairs, for when their failures no longer apply. */
export async function dropChildren(writer: TaskWriter, parent: TaskRecord, reason: string): Promise<void> {
  for (const child of await childrenOf(writer.db, parent.task_id)) {
    if (!isFinished(child)) await writer.setState(child, "superseded", { reason });
  }
}

/** Pairs each failed result with its test, by position. A refusal or another task's regression has no test here. */
export function findingsOf({ acceptance }: Spec, results: TestResult[]): Finding[] {
  return results.flatMap((result, index) => {
    const { failure_class = "error", layer, invariant } = result;
    const isOfTest = ["expectation", "error", "timeout"].includes(failure_class) && index < acceptance.length;
    return !blocks(result)
      ? []
      : {
          failure: { failure_class, layer, invariant },
          tests: isOfTest ? acceptance.slice(index, index + 1) : undefined,
        };
  });
}

export async function passDownPriority(
  writer: TaskWriter,
  { task_id, priority }: TaskRecord,
  receipt: string,
): Promise<void> {
  for (const child of (await childrenOf(writer.db, task_id)).filter((child) => !isFinished(child))) {
    await reviseTask(writer, child, { ...specOf(child), priority }, receipt);
    await passDownPriority(writer, child, receipt);
  }
}
