import type { LeaseGit } from "../../features/work/landing/state.js";
import { redactResults, redactTests } from "../../features/work/spec.js";
import type { Task, TaskDetail } from "../../features/work/views.js";
import type { RowResult } from "../../kernel/capability.js";
import type { Run } from "./run.js";
import { hasCode } from "./server-link.js";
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
