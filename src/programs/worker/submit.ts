import { isMachineAway } from "../../features/work/machines.js";
import type { Task, TaskDetail } from "../../features/work/views.js";
import type { RowResult } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import type { JsonObject } from "../../kernel/json.js";
import { type Lease, readTask } from "./lease.js";
import type { Run } from "./run.js";
import { hasCode, NoAnswer } from "./server-link.js";
import { pause } from "./waiting.js";

const FIRST_POLL_MS = 250;
const LONGEST_POLL_MS = 10_000;
/** How many times a submission is tried when the server answers with a fault of its own. */
const MAX_FAULTS = 3;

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
  const before = await readWhenIdle(run, lease);
  for (let faults = 0; !run.signal.aborted; ) {
    try {
      const args = { task_id: lease.task.task_id, lease_token: lease.token, ...work };
      const { accepted, results, landing } = await run.server.call("WORK_SUBMIT", args);
      return { accepted, results, landing };
    } catch (error) {
      if (hasCode(error, "lease_lost") || (hasCode(error, "invalid") && error.details.blocked_by)) break;
      const mayPass = hasCode(error, "exists", "STALE", "unavailable", "internal");
      if (isMachineAway(error)) await waitForMachine(run, lease, error);
      else if (!(error instanceof NoAnswer) && !(mayPass && ++faults < MAX_FAULTS)) throw error;
    }
    await pause(FIRST_POLL_MS, run.signal);
    const task = await readWhenIdle(run, lease);
    if (task.state === "completed") break;
    if (task.attempts > before.attempts) return verdictOf(task);
  }
  return undefined;
}

/** The lease is kept meanwhile. It fails if the machine is removed. */
async function waitForMachine(run: Run, lease: Lease, { message, details }: GrammarError): Promise<void> {
  run.record({ type: "note", message: `${lease.task.task_id} will be submitted again. ${message}` });
  for (let delay = FIRST_POLL_MS; !lease.signal.aborted; delay = Math.min(delay * 1.5, LONGEST_POLL_MS)) {
    await pause(delay, lease.signal);
    const queues = await run.computers.queues(run.signal);
    const state = queues.find(({ machine }) => machine === details.machine)?.state;
    if (state === "connected") return;
    if (state !== "away")
      throw new GrammarError(
        "not_found",
        `The machine ${details.machine} has been removed, so ${lease.task.task_id} cannot be tested.`,
        "Add and join it again, or revise the task. The work is kept.",
      );
  }
}

/** The task, once no submission of it is running. */
async function readWhenIdle(run: Run, lease: Lease): Promise<TaskDetail> {
  for (let delay = FIRST_POLL_MS; ; delay = Math.min(delay * 1.5, LONGEST_POLL_MS)) {
    const task = await readTask(run, lease.task.task_id, run.signal);
    if (task.submission?.state !== "running" || task.state !== "leased" || run.signal.aborted) return task;
    await pause(delay, run.signal);
  }
}
