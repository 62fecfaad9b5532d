import { segment } from "../../../client/client.js";
import type { Json } from "../../../kernel/json.js";
import type { TestResult } from "../acceptance.js";
import type { Landing } from "../landing/target.js";
import type { Failure, Spec } from "../spec.js";
import type { TaskState } from "../tables.js";

export type TaskSummary = {
  task_id: string;
  objective: string;
  state: TaskState;
  ready: boolean;
  priority: number;
  attempts: number;
  failure: Failure | null;
} & Record<"parent_task" | "agent" | "lease_expires_at" | "reason", string | null>;

/** Of a hidden test, a worker is told only these two. */
export type ShownResult = Pick<TestResult, "passed" | "invariant"> & Partial<TestResult>;

export type Task = TaskSummary &
  Spec & {
    results: ShownResult[];
    superseded_by: string | null;
    completed_at: string | null;
    landing?: Landing | null;
    blocked_by?: string[];
    evidence?: Json;
    submission?: { receipt: string; state: string } | null;
  };

export const taskPath = (id: string): string => `/api/work/task/${segment(id)}`;
