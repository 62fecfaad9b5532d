import { canonicalJson } from "../../kernel/hash.js";
import { type Board, childrenOf, isFinished } from "./board.js";
import { addTasks, reviseTask } from "./graph.js";
import { type AcceptanceTest, type Failure, type Spec, specOf, type TestResult } from "./spec.js";
import type { TaskRecord } from "./tables.js";

const MAX_DEPTH = 3;

/** A failure with the tests that showed it. Without any, its child must pass them all. */
export type Finding = { failure: Failure; tests?: AcceptanceTest[]; note?: string };

/** Opens one child for each distinct failure, unless an unfinished one has it already, and gives their ids. */
export async function openChildren(
  board: Board,
  parent: TaskRecord,
  findings: Finding[],
  receipt: string,
): Promise<string[]> {
  const spec = specOf(parent);
  const unfinished = (await childrenOf(board.db, parent.task_id)).filter((child) => !isFinished(child));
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
    ids.push(...(existing ? [existing.task_id] : await addTasks(board, [child], receipt)));
  }
  return ids;
}

/** Counts a failed attempt and opens its children. At either cap the task goes to the owner. */
export async function recordFailure(
  board: Board,
  task: TaskRecord,
  findings: Finding[],
  receipt: string,
): Promise<string[]> {
  await board.update(task, { attempts: task.attempts + 1 });
  if (task.depth >= MAX_DEPTH) {
    await board.move(task, "needs_owner", {
      reason: `It failed too, and repairs go only ${MAX_DEPTH} deep.`,
    });
    return [];
  }
  const children = await openChildren(board, task, findings, receipt);
  if (task.attempts >= specOf(task).max_attempts)
    await board.move(task, "needs_owner", {
      reason: `It failed ${task.attempts === 1 ? "once" : `${task.attempts} times`}.`,
    });
  return children;
}

/** For children whose failure no longer says anything about their parent. */
export async function dropChildren(board: Board, parent: TaskRecord, reason: string): Promise<void> {
  for (const child of await childrenOf(board.db, parent.task_id)) {
    if (!isFinished(child)) await board.move(child, "superseded", { reason });
  }
}

/** Results stand in the tests' order. Those of other classes, and any past the end, have no test of their own. */
export function findingsOf({ acceptance }: Spec, results: TestResult[]): Finding[] {
  return results.flatMap(({ passed, failure_class = "error", layer, invariant }, index) => {
    const isOfTest = ["expectation", "error", "timeout"].includes(failure_class) && index < acceptance.length;
    return passed
      ? []
      : {
          failure: { failure_class, layer, invariant },
          tests: isOfTest ? acceptance.slice(index, index + 1) : undefined,
        };
  });
}

export async function passDownPriority(
  board: Board,
  { task_id, priority }: TaskRecord,
  receipt: string,
): Promise<void> {
  for (const child of (await childrenOf(board.db, task_id)).filter((child) => !isFinished(child))) {
    await reviseTask(board, child, { ...specOf(child), priority }, receipt);
    await passDownPriority(board, child, receipt);
  }
}
