// What the console reads of the answers of WORK_LIST and WORK_GET.
import type { JsonObject } from "../../../kernel/json.js";
import type { Landing } from "../landing/state.js";
import type { Failure, Spec, TestResult } from "../spec.js";
import type { TaskRecord } from "../tables.js";

export type TaskSummary = Pick<
  TaskRecord,
  | "task_id"
  | "objective"
  | "state"
  | "priority"
  | "parent_task"
  | "attempts"
  | "agent"
  | "lease_expires_at"
  | "reason"
> & { ready: boolean; failure: Failure | null };

export type TaskList = {
  total: number;
  next: number | null;
  tasks: (TaskSummary & { updated_at: string })[];
};

export type Task = TaskSummary &
  Spec &
  Pick<TaskRecord, "revision" | "superseded_by" | "created_at" | "completed_at"> & {
    results: TestResult[];
    landing: Landing | null;
    evidence: JsonObject | null;
    submission: { receipt: string; state: string } | null;
  };
