import type { Task, TaskDetail } from "../../features/work/views.js";
import type { RowResult } from "../../kernel/capability.js";
import type { JsonObject } from "../../kernel/json.js";
import { type Lease, readTask } from "./lease.js";
import type { Run } from "./run.js";
import { hasCode, NoAnswer } from "./server-link.js";
import { pause } from "./waiting.js";

const FIRST_POLL_MS = 250;
const LONGEST_POLL_MS = 10_000;
/** Of submissions that the server answered with a fault of its own. */
const MOST_FAULTS = 3;

type Verdict = Pick<RowResult<"WORK_SUBMIT">, "accepted" | "results" | "landing">;

export const verdictOf = ({ state, results, landing }: Task): Verdict => ({
  accepted: state === "completed",
  results,
  landing: landing ?? undefined,
});

/** Gives the server's verdict, or nothing when the lease was lost before there was one. */
export async function submit(
  run: Run,
  lease: Lease,
  work: { evidence: JsonObject; commit?: string },
): Promise<Verdict | undefined> {
  const before = await settled(run, lease);
  for (let faults = 0; !run.signal.aborted; ) {
    try {
      const args = { task_id: lease.task.task_id, lease_token: lease.token, ...work };
      const { accepted, results, landing } = await run.server.call("WORK_SUBMIT", args);
      return { accepted, results, landing };
    } catch (error) {
      if (hasCode(error, "lease_lost") || (hasCode(error, "invalid") && error.details.blocked_by)) break;
      const mayPass = hasCode(error, "exists", "STALE", "unavailable", "internal");
      if (!(error instanceof NoAnswer) && !(mayPass && ++faults < MOST_FAULTS)) throw error;
    }
    await pause(FIRST_POLL_MS, run.signal);
    const task = await settled(run, lease);
    if (task.state === "completed") break;
    if (task.attempts > before.attempts) return verdictOf(task);
  }
  return undefined;
}

/** The task, once no submission of it is running. */
async function settled(run: Run, lease: Lease): Promise<TaskDetail> {
  for (let delay = FIRST_POLL_MS; ; delay = Math.min(delay * 1.5, LONGEST_POLL_MS)) {
    const task = await readTask(run, lease.task.task_id, run.signal);
    if (task.submission?.state !== "running" || task.state !== "leased" || run.signal.aborted) return task;
    await pause(delay, run.signal);
  }
}
