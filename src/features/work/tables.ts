export const TASK_STATES = [
  "open",
  "leased",
  "repair_required",
  "needs_owner",
  "completed",
  "superseded",
] as const;
export type TaskState = (typeof TASK_STATES)[number];

export interface TaskRecord {
  task_id: string;
  /** The order of creation. */
  seq: number;
  state: TaskState;
  /** 1 when it is open and waits for nothing, so that a lease is one look in an index. */
  ready: number;
  priority: number;
  objective: string;
  /** The joined machine that has its files. */
  machine: string | null;
  /** The actor on whose authority its tests run and its capabilities are lent. */
  creator: string;
  revision: number;
  /** Refused submissions and reported failures. */
  attempts: number;
  /** Leases that expired. */
  lapses: number;
  parent_task: string | null;
  depth: number;
  failure: string | null;
  /** Why it needs the owner, or was superseded. */
  reason: string | null;
  superseded_by: string | null;
  agent: string | null;
  /** The id of the lease's token. */
  lease_id: string | null;
  lease_ttl: number | null;
  lease_expires_at: string | null;
  /** The branch that the present lease's work is to land on. */
  lease_target: string | null;
  landing: string | null;
  /** The receipt of its latest submission. */
  submission: string | null;
  created_at: string;
  updated_at: string;
  completed_at: string | null;
  spec: string;
  /** The hash of each protected file. */
  fingerprints: string;
  /** For unfinished work in the workspace, what defined its test commands at its first lease. */
  definition: string | null;
  evidence: string | null;
  results: string | null;
}

declare module "../../kernel/store/schema.js" {
  interface Schema {
    tasks: TaskRecord;
    landings_under_way: { task_id: string; receipt: string; outcome: string };
    task_dependencies: { task_id: string; depends_on: string };
    task_revisions: { task_id: string; revision: number; at: string; receipt: string; spec: string };
  }
}
