import type { LeaseGit } from "../../features/work/landing/state.js";
import { isMachineAway } from "../../features/work/machines.js";
import { redactResults, redactTests } from "../../features/work/spec.js";
import type { Task, TaskDetail } from "../../features/work/views.js";
import type { RowResult } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import type { JsonObject } from "../../kernel/json.js";
import type { Run } from "./run.js";
import { hasCode, NoAnswer } from "./server-link.js";
import { pause, unlessAborted } from "./waiting.js";

const BEATS_IN_A_TTL = 4;
const LONGEST_BEAT_MS = 30_000;

type Leased = Exclude<RowResult<"WORK_LEASE">, { task: null }>;

/** A held task, kept alive until `end`. */
export class Lease {
  task: Task;
  readonly token: string;
  readonly git?: LeaseGit;
  private readonly over = new AbortController();
  /** Aborts when the lease is lost or the run stops. */
  readonly signal = this.over.signal;
  readonly abandon = (): void => this.over.abort();

  constructor(
    private readonly run: Run,
    leased: Leased,
  ) {
    ({ task: this.task, lease_token: this.token, git: this.git } = leased);
    run.signal.addEventListener("abort", this.abandon, { signal: this.signal });
    if (run.signal.aborted) this.abandon();
    void this.keepAlive();
  }

  /** Whether the lease still holds. The command may have submitted, failed or released it. */
  async renew(): Promise<boolean> {
    const args = { task_id: this.task.task_id, lease_token: this.token, ttl: this.run.plan.ttl };
    await unlessAborted(
      this.run.server.callWithRetry(this.signal, "WORK_HEARTBEAT", args),
      this.signal,
    ).catch((error) => hasCode(error, "lease_lost", "unauthorized", "not_found") && this.abandon());
    return !this.signal.aborted;
  }

  /** Gives the task back if it is still held, and tells how it then stands. */
  async end(needs_owner?: string): Promise<Task | undefined> {
    this.abandon();
    const { server, deadline } = this.run;
    const { task_id } = this.task;
    const read = () => unlessAborted(readTask(this.run, task_id, deadline), deadline).catch(() => undefined);
    const task = await read();
    // Releasing it would leave a failed receipt for a task that went well.
    if (task?.state === "completed") return task;
    const args = { task_id, lease_token: this.token, needs_owner };
    await unlessAborted(server.callWithRetry(deadline, "WORK_RELEASE", args), deadline).catch(() => {});
    return read();
  }

  private async keepAlive(): Promise<void> {
    const everyMs = Math.min((this.run.plan.ttl * 1000) / BEATS_IN_A_TTL, LONGEST_BEAT_MS);
    do await pause(everyMs, this.signal);
    while (!this.signal.aborted && (await this.renew()));
  }
}

/** Reads a task with its hidden tests redacted, since the runner may have the owner's key and be shown them. */
export async function readTask(
  { server }: Pick<Run, "server">,
  id: string,
  signal: AbortSignal,
): Promise<TaskDetail> {
  const { task } = await server.callWithRetry(signal, "WORK_GET", { task_id: id });
  return { ...task, acceptance: redactTests(task.acceptance), results: redactResults(task.results) };
}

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
