// A task's history, picked from its entries on the chain. It reads no payload, so pruning leaves it whole.
import { summaryOf, withVerdicts } from "../../kernel/ledger/receipt-view.js";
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
  const records = await db
    .selectFrom("receipts")
    .selectAll()
    .where("task", "=", task)
    .where("key", "in", Object.keys(BY_ROW))
    .where((where) => where.or([where("state", "=", "ok"), where("key", "=", "WORK_SUBMIT")]))
    .where("preview", "=", 0)
    .orderBy("first_seq", "desc")
    .limit(limit)
    .execute();
  const calls = await withVerdicts(
    db,
    records.map((record) => ({ ...summaryOf(record), seq: record.first_seq })),
  );
  const notes = await db
    .selectFrom("audit")
    .select(["action", "at", "seq"])
    .where("task", "=", task)
    .where("action", "in", Object.keys(BY_NOTE))
    .orderBy("seq", "desc")
    .limit(limit)
    .execute();
  const events = [
    ...calls.map(({ id, key, actor, state, at, seq, refused }) => {
      const event = BY_ROW[key as keyof typeof BY_ROW];
      const verdict = refused ? "refused" : "accepted";
      const outcome = event === "submitted" ? (state === "ok" ? verdict : state) : undefined;
      return { seq, event, at, actor, receipt: id, outcome };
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
