import { join } from "node:path";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { attempt, type Ending } from "./attempt.js";
import { changedFiles } from "./changed-files.js";
import { type Lease, readTask } from "./lease.js";
import type { Feedback } from "./prompt.js";
import type { Run } from "./run.js";
import { hasCode } from "./server-link.js";
import { submit, verdictOf } from "./submit.js";
import { branchLeft, TaskFolder } from "./task-folder.js";
import { pause, unlessAborted } from "./waiting.js";

const REASON_CHARS = 2000;

/** One lease, from the first attempt to the last. */
export class Job {
  /** The run's clean exits when the last attempt began. */
  cleanAtStart = 0;
  private readonly task_id: string;
  private readonly folder: TaskFolder;
  private feedback: Feedback;
  private isAccepted = false;

  constructor(
    private readonly run: Run,
    private readonly lease: Lease,
    slot: number,
  ) {
    const { task_id, objective, parent_task, results } = lease.task;
    this.task_id = task_id;
    this.feedback = { results, conflicts: [] };
    this.folder = new TaskFolder(run, lease);
    run.record({ type: "leased", task_id, objective, parent_task, slot });
  }

  /** Works until the lease ends. If it gives a reason, it has only paused so that another task can be tried: call it again. */
  async work(): Promise<string | undefined> {
    const { run, task_id } = this;
    try {
      if (run.retries.keepsComingBack(task_id))
        return await this.end("Its lease kept being given back or lost while the command ran.");
      await this.open();
      while (await this.mayStart()) {
        this.cleanAtStart = run.retries.cleanExits;
        const ending = await this.attempt();
        if (ending.exit === "interrupted") break;
        const reason = ending.exit === "clean" ? await this.submitWork(ending) : ending.reason;
        this.feedback.cutShort = reason;
        if (reason === undefined) continue;
        const decision = run.retries.abnormal(task_id, ending.exit === "rate_limited", this.cleanAtStart);
        if (decision.action === "compare") return reason;
        if (decision.action === "set_aside") return await this.setAside(reason);
        if (decision.action === "stop")
          throw new GrammarError(
            "unavailable",
            `The rate limit has not lifted. ${reason}`,
            "Run again when it has.",
          );
        run.record({
          type: "backing_off",
          task_id,
          reason,
          until: new Date(Date.now() + decision.ms).toISOString(),
        });
        await this.wait(decision.ms);
      }
    } catch (error) {
      run.stop(error);
    }
    return this.end();
  }

  setAside(reason: string): Promise<undefined> {
    this.run.retries.forget(this.task_id);
    return this.end(`The command kept exiting abnormally on this task. ${reason}`);
  }

  /** The work is saved before the lease ends, so that whoever is next finds it. */
  async end(needsOwner?: string): Promise<undefined> {
    const { run, task_id } = this;
    const kept = await this.folder.close(this.isAccepted);
    const task = await this.lease.end(needsOwner && run.secrets.redact(needsOwner).slice(0, REASON_CHARS));
    if (task?.state === "completed" && !this.isAccepted) {
      run.retries.clean(task_id);
      run.record({ type: "verdict", task_id, attempt: this.attempts(), ...verdictOf(task) });
    }
    const kept_branch = await branchLeft(kept, task);
    run.record({
      type: "task_ended",
      task_id,
      state: task?.state,
      reason: task?.reason ?? undefined,
      kept_branch,
      files: await changedFiles(this.lease.git, task?.landing, kept_branch),
    });
    if (task) this.folder.forget();
  }

  private async open(): Promise<void> {
    if (this.folder.isOpen) return;
    await this.folder.open();
    const { parent_task } = this.lease.task;
    if (parent_task && this.feedback.results.length === 0)
      this.feedback.results = (await readTask(this.run, parent_task, this.run.signal)).results;
  }

  private async mayStart(): Promise<boolean> {
    const { lease, run } = this;
    const mayGoOn = (): boolean => !lease.signal.aborted && !run.budget.spent;
    while (mayGoOn() && performance.now() < run.retries.pausedUntil)
      await this.wait(run.retries.pausedUntil - performance.now() + 1);
    return mayGoOn() && (await lease.renew()) && mayGoOn();
  }

  private wait(ms: number): Promise<void> {
    return pause(ms, AbortSignal.any([this.lease.signal, this.run.budget.signal]));
  }

  private async attempt(): Promise<Ending> {
    const { run, lease, folder, feedback, task_id } = this;
    const on = { task_id, attempt: this.attempts() + 1 };
    const transcript = join(run.folder, `${task_id}.${on.attempt}.log`);
    feedback.conflicts = await folder.catchUp();
    run.record({ type: "attempt_started", ...on, transcript });
    const files = join(folder.scratch, `attempt-${on.attempt}`);
    let ending = await attempt(run, {
      lease,
      feedback,
      cwd: folder.cwd,
      access: await folder.access(),
      folder: files,
      transcript,
    });
    if (!lease.signal.aborted && !(await lease.renew()) && !run.signal.aborted)
      ending = { exit: "lease_lost", usage: ending.usage, evidence: {} };
    if (ending.exit === "lease_lost") run.retries.lost(task_id);
    // It may have written only files that git ignores.
    if (ending.limit && (await folder.commit().catch(() => undefined))?.unchanged)
      ending = { ...ending, exit: "rate_limited", reason: ending.limit };
    run.record({
      type: "attempt_ended",
      ...on,
      exit: ending.exit,
      reason: ending.reason,
      usage: ending.usage,
    });
    return ending;
  }

  /** Gives a reason if the work could not be judged, which is then treated as a crash. */
  private async submitWork({ evidence, problem }: Ending): Promise<string | undefined> {
    const { run, lease, task_id } = this;
    const on = { task_id, attempt: this.attempts() };
    try {
      const { commit, unchanged } = await this.folder.commit();
      run.record({ type: "submitted", ...on, commit, unchanged });
      const verdict = await unlessAborted(submit(run, lease, { evidence, commit }), run.signal);
      run.retries.clean(task_id);
      if (verdict) run.record({ type: "verdict", ...on, ...verdict });
      this.isAccepted = verdict?.accepted === true;
      if (!verdict || verdict.accepted) lease.abandon();
      else {
        this.feedback = { results: verdict.results, conflicts: [], evidenceProblem: problem };
        lease.task = await readTask(run, task_id, run.signal);
      }
      return undefined;
    } catch (error) {
      // No task can land until the owner frees the branch or mends the machine, so more attempts would only cost money.
      if (error instanceof GrammarError && error.details.argument === "branch") throw error;
      if (hasCode(error, "disabled", "not_found")) throw error;
      return run.signal.aborted ? undefined : `Its work could not be submitted: ${messageOf(error)}`;
    }
  }

  private attempts(): number {
    return this.run.events.filter(
      (event) => event.type === "attempt_started" && event.task_id === this.task_id,
    ).length;
  }
}
