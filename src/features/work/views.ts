import type { Caller } from "../../kernel/caller.js";
import { sha256 } from "../../kernel/hash.js";
import { type JsonObject, parseStored } from "../../kernel/json.js";
import { namesRequiredBy } from "./evidence.js";
import { type Landing, landingOf } from "./landing/state.js";
import { type Failure, redactResults, redactTests, type ShownResult, type Spec, specOf } from "./spec.js";
import type { TaskRecord, TaskState } from "./tables.js";

/** A task as lists show it. */
export type TaskSummary = {
  task_id: string;
  objective: string;
  state: TaskState;
  ready: boolean;
  priority: number;
  parent_task: string | null;
  /** The failure that it repairs. */
  failure: Failure | null;
  attempts: number;
  agent: string | null;
  lease_expires_at: string | null;
  reason: string | null;
  machine?: string;
};

export type Task = TaskSummary &
  Spec & {
    results: ShownResult[];
    landing: Landing | null;
    revision: number;
    hash: string;
    depth: number;
    superseded_by: string | null;
    created_at: string;
    updated_at: string;
    completed_at: string | null;
  };

/** A task as WORK_GET shows it. */
export type TaskDetail = Task & {
  blocked_by: string[];
  /** Whether the reader is its creator or the owner, who alone may change it. */
  yours: boolean;
  evidence: JsonObject | null;
  submission: { receipt: string; state: string } | null;
  /** Changes with the revision, state or lease of the task or of any of its repairs. */
  state_hash: string;
  /** For its author: of the ids of the unfinished tasks that wait for it. */
  dependents_hash?: string;
};

/** A lease's token is minted under the task's creator, but does not count as the creator. */
export const isAuthor = (caller: Caller, task: TaskRecord): boolean =>
  caller.kind === "owner" || caller.actor === task.creator;

/** Made from the revision alone: a hash of the tests would let a worker check guesses at hidden ones. */
export const hashOf = ({ task_id, revision }: TaskRecord): string => sha256(`${task_id} ${revision}`);

/** A heartbeat leaves it as it is, so that work under way can still be stopped. */
export const stateHashOf = (task: TaskRecord, repairs: TaskRecord[]): string =>
  sha256(
    [task, ...repairs]
      .map(({ task_id, revision, state, attempts, lease_id }) => [
        task_id,
        revision,
        state,
        attempts,
        lease_id,
      ])
      .join(),
  );

export function summaryOf(task: TaskRecord): TaskSummary {
  const { task_id, objective, state, priority, parent_task, attempts, agent, lease_expires_at, reason } =
    task;
  return {
    task_id,
    objective,
    state,
    ready: task.ready === 1,
    priority,
    parent_task,
    failure: task.failure === null ? null : parseStored<Failure>(task.failure),
    attempts,
    agent,
    lease_expires_at,
    reason,
    machine: task.machine ?? undefined,
  };
}

export const specView = (spec: Spec, showsHidden: boolean): Spec => ({
  ...spec,
  acceptance: showsHidden ? spec.acceptance : redactTests(spec.acceptance),
  evidence_required: namesRequiredBy(spec),
});

export function taskView(task: TaskRecord, showsHidden: boolean): Task {
  const { revision, depth, superseded_by, created_at, updated_at, completed_at } = task;
  const results = parseStored<ShownResult[]>(task.results ?? "[]");
  return {
    ...summaryOf(task),
    ...specView(specOf(task), showsHidden),
    results: showsHidden ? results : redactResults(results),
    landing: landingOf(task) ?? null,
    revision,
    hash: hashOf(task),
    depth,
    superseded_by,
    created_at,
    updated_at,
    completed_at,
  };
}
