import type { Caller } from "../../kernel/caller.js";
import { sha256 } from "../../kernel/hash.js";
import { type Json, type JsonObject, parseStored } from "../../kernel/json.js";
import { hiddenInvariant, type TestResult } from "./acceptance.js";
import { namesRequiredBy } from "./evidence.js";
import { type Spec, specOf } from "./spec.js";
import type { TaskRecord } from "./tables.js";

/** A lease's token is minted under the creator, but is never the creator. */
export const isAuthor = (caller: Caller, task: TaskRecord): boolean =>
  caller.kind === "owner" || caller.actor === task.creator;

/** Made from the revision alone: a hash of the tests would let a worker check guesses at hidden ones. */
export const hashOf = ({ task_id, revision }: TaskRecord): string => sha256(`${task_id} ${revision}`);

export const parsed = (text: string | null): Json => (text === null ? null : parseStored(text));

export function summaryOf(task: TaskRecord): JsonObject {
  const { task_id, objective, state, priority, parent_task, attempts, agent, lease_expires_at, reason } =
    task;
  return {
    task_id,
    objective,
    state,
    ready: task.ready === 1,
    priority,
    parent_task,
    failure: parsed(task.failure),
    attempts,
    agent,
    lease_expires_at,
    reason,
  };
}

export function specView(spec: Spec, showsHidden: boolean): JsonObject {
  const acceptance = spec.acceptance.map((test, index) =>
    test.hidden && !showsHidden ? { hidden: true, invariant: hiddenInvariant(test, index) } : test,
  );
  return { ...spec, acceptance, evidence_required: namesRequiredBy(spec) };
}

export function resultsView(results: TestResult[], showsHidden: boolean): JsonObject[] {
  return results.map((result) =>
    result.hidden && !showsHidden
      ? { hidden: true, invariant: result.invariant, passed: result.passed }
      : result,
  );
}

export function taskView(task: TaskRecord, showsHidden: boolean): JsonObject {
  const { revision, depth, superseded_by, created_at, updated_at, completed_at } = task;
  const results = resultsView(parseStored<TestResult[]>(task.results ?? "[]"), showsHidden);
  return {
    ...summaryOf(task),
    ...specView(specOf(task), showsHidden),
    results,
    landing: parsed(task.landing),
    revision,
    hash: hashOf(task),
    depth,
    superseded_by,
    created_at,
    updated_at,
    completed_at,
  };
}
