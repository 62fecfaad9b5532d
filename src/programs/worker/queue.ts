import { counted } from "../../doors/cli/text.js";
import type { RowResult } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import { Job } from "./job.js";
import { Lease } from "./lease.js";
import type { Notifier } from "./notifier.js";
import type { Run } from "./run.js";
import { cleanUpDeadRuns } from "./task-folder.js";
import { pause, unlessAborted } from "./waiting.js";

/** This many tasks that fail with no clean exit between them show that the fault is not theirs. */
const MAX_SUSPECTS = 3;
const FIRST_POLL_MS = 250;
const LONGEST_POLL_MS = 2000;

/** A job whose command keeps crashing. It frees its slot but keeps its lease, so that the server offers another task. */
type Suspect = { job: Job; cleanExits: number; reason: string };

/** Keeps the slots full until the run stops or, with --until-empty, nothing is left. */
export class Queue {
  private readonly busy = new Map<number, Promise<void>>();
  private suspects: Suspect[] = [];
  private wakeUp = new AbortController();
  private wasEmpty = false;
  private pollMs = FIRST_POLL_MS;

  constructor(
    private readonly run: Run,
    private readonly notifier: Notifier,
  ) {}

  async work(): Promise<void> {
    const { run } = this;
    run.signal.addEventListener("abort", () => this.wakeUp.abort());
    try {
      while (!run.signal.aborted && (await this.step()));
    } catch (error) {
      run.stop(error);
    }
    await Promise.all(this.busy.values());
    await Promise.all(this.suspects.map(({ job }) => job.end()));
  }

  /** Gives false when the work is done. */
  private async step(): Promise<boolean> {
    const { plan, retries, budget } = this.run;
    this.wakeUp = new AbortController();
    const isIdle = this.busy.size === 0;
    if (budget.spent) return isIdle ? this.endSpent(budget.spent) : this.wait(LONGEST_POLL_MS);
    if (this.busy.size >= plan.parallel) return this.wait(LONGEST_POLL_MS);
    if (performance.now() < retries.pausedUntil) return this.wait(retries.pausedUntil - performance.now());

    const cleared = this.suspects.find(({ cleanExits }) => cleanExits < retries.cleanExits);
    if (cleared) {
      this.suspects = this.suspects.filter((suspect) => suspect !== cleared);
      return this.start(() => cleared.job);
    }
    const offer = this.suspects.length < MAX_SUSPECTS ? await this.lease() : undefined;
    if (offer?.task) return this.start((slot) => new Job(this.run, new Lease(this.run, offer), slot));
    if (this.run.signal.aborted) return false;
    if (isIdle && this.suspects.length > 0) return this.judgeSuspects();
    if (isIdle && plan.untilEmpty && !offer?.others_working) return false;
    this.pollMs = Math.min(this.pollMs * 1.5, LONGEST_POLL_MS);
    return this.wait(this.pollMs);
  }

  /** Asking for a lease writes a receipt, so after an empty answer the run polls the counts until a task is ready. */
  private async lease(): Promise<RowResult<"WORK_LEASE"> | undefined> {
    const { server, signal, deadline, plan } = this.run;
    const available = await unlessAborted(this.run.computers.poll(signal), signal);
    if (!available) return undefined;
    const { machines, ready, leased, isWaiting } = available;
    if (this.wasEmpty) {
      // A run that was killed beside this one need not hold its tasks until their leases expire.
      if (leased > this.busy.size + this.suspects.length)
        await unlessAborted(cleanUpDeadRuns(this.run), deadline);
      if (!ready) return { task: null, others_working: leased > 0 || isWaiting };
    }
    const { agent, ttl, branch, keepGreen: keep_green } = plan;
    const args = { agent, ttl, branch, keep_green, machines };
    const offer = await unlessAborted(server.callWithRetry(signal, "WORK_LEASE", args), deadline);
    this.wasEmpty = !offer?.task;
    return offer?.task === null && isWaiting ? { task: null, others_working: true } : offer;
  }

  private start(jobFor: (slot: number) => Job): true {
    let slot = 1;
    while (this.busy.has(slot)) slot++;
    const job = jobFor(slot);
    const working = job.work().then((reason) => {
      if (reason === undefined) void this.notifier.notifyOfStuckTasks();
      else this.suspects.push({ job, reason, cleanExits: job.cleanAtStart });
      this.busy.delete(slot);
      this.pollMs = FIRST_POLL_MS;
      this.wakeUp.abort();
    });
    this.busy.set(slot, working);
    return true;
  }

  /** A run whose last task reached the limit has still finished. */
  private async endSpent(reason: GrammarError): Promise<false> {
    const { computers, signal, plan } = this.run;
    const { ready, isWaiting } = await computers.poll(signal);
    if (!plan.untilEmpty || ready > 0 || isWaiting || this.suspects.length > 0) throw reason;
    return false;
  }

  /** No other task is left to compare them with, so the run's earlier exits decide. */
  private async judgeSuspects(): Promise<true> {
    const { suspects } = this;
    if (this.run.retries.cleanExits === 0 || suspects.length >= MAX_SUSPECTS) {
      throw new GrammarError(
        "unavailable",
        `The command keeps exiting abnormally, on ${counted(suspects.length, "task")} in a row. ${suspects.at(-1)?.reason}`,
        `The tasks are back in the queue. Read the transcripts in ${this.run.folder}, and start the run again.`,
      );
    }
    for (const { job, reason } of suspects.splice(0)) await job.setAside(reason);
    void this.notifier.notifyOfStuckTasks();
    return true;
  }

  private async wait(ms: number): Promise<true> {
    await pause(ms, this.wakeUp.signal);
    return true;
  }
}
