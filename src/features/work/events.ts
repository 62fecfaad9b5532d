// A task's story, picked from its entries on the chain. It reads no payload, so pruning leaves it whole.
import { sql } from "kysely";
import type { Database } from "../../kernel/store/store.js";

const BY_ROW = {
  WORK_LEASE: "leased",
  WORK_SUBMIT: "submitted",
  WORK_FAIL: "gave_up",
  WORK_RELEASE: "released",
  TASK_RELEASE: "lease_ended",
  TASK_REVISE: "revised",
  TASK_RETRY: "retried",
} as const;

const BY_NOTE = {
  task_created: "created",
  lease_expired: "lease_expired",
  task_repair_required: "repair_required",
  task_needs_owner: "needs_owner",
  task_completed: "completed",
  task_superseded: "superseded",
} as const;

export type TaskEvent = {
  event: (typeof BY_ROW)[keyof typeof BY_ROW] | (typeof BY_NOTE)[keyof typeof BY_NOTE];
  at: string;
  actor?: string;
  receipt?: string;
  /** Of a submission: `accepted`, `refused`, or else the state of a receipt that has no verdict. */
  outcome?: string;
};

/** The latest first. Heartbeats, tests and the worker's other calls are left out. */
export async function eventsOf(db: Database, task: string, limit: number): Promise<TaskEvent[]> {
  // A refusal is a call that succeeded too. Only an accepted one sees its task complete while it runs.
  const sawCompletion = sql<number>`(
    select count(*) from audit where audit.task = receipts.task and audit.action = 'task_completed'
    and audit.seq between receipts.first_seq and receipts.seq
  )`;
  const calls = await db
    .selectFrom("receipts")
    .select(["id", "key", "actor", "state", "at", "first_seq", "seq"])
    .select(sql<number>`case when key = 'WORK_SUBMIT' then ${sawCompletion} else 0 end`.as("completions"))
    .where("task", "=", task)
    .where("key", "in", Object.keys(BY_ROW))
    .where((where) => where.or([where("state", "=", "ok"), where("key", "=", "WORK_SUBMIT")]))
    .where("preview", "=", 0)
    .orderBy("first_seq", "desc")
    .limit(limit)
    .execute();
  const notes = await db
    .selectFrom("audit")
    .select(["action", "at", "seq"])
    .where("task", "=", task)
    .where("action", "in", Object.keys(BY_NOTE))
    .orderBy("seq", "desc")
    .limit(limit)
    .execute();
  const events = [
    ...calls.map(({ id, key, actor, state, at, first_seq, completions }) => {
      const event = BY_ROW[key as keyof typeof BY_ROW];
      const verdict = Number(completions) > 0 ? "accepted" : "refused";
      const outcome = event === "submitted" ? (state === "ok" ? verdict : state) : undefined;
      return { seq: first_seq, event, at, actor, receipt: id, outcome };
    }),
    ...notes.map(({ action, at, seq }) => ({ seq, event: BY_NOTE[action as keyof typeof BY_NOTE], at })),
  ].sort((one, other) => one.seq - other.seq);
  return causesFirst(events)
    .map(({ seq: _, ...event }) => event)
    .reverse()
    .slice(0, limit);
}

/** The state that a worker leaves a task in is noted just before the call that ended its lease. */
function causesFirst<Event extends TaskEvent>(events: Event[]): Event[] {
  const ordered: Event[] = [];
  for (const next of events) {
    const isEffect = ["repair_required", "needs_owner"].includes(ordered.at(-1)?.event ?? "");
    const isCause = isEffect && ["gave_up", "released", "lease_ended"].includes(next.event);
    ordered.splice(ordered.length - Number(isCause), 0, next);
  }
  return ordered;
}
