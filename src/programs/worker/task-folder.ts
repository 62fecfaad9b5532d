import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Task } from "../../features/work/views.js";
import { messageOf } from "../../kernel/errors.js";
import { appendEvent, listRuns, readRun, runFolder } from "./journal.js";
import { type Lease, readTask } from "./lease.js";
import { adoptIfDead, disown } from "./ownership.js";
import type { Run } from "./run.js";
import { hasCode } from "./server-link.js";
import { verdictOf } from "./submit.js";
import { dropIfLanded } from "./worktree/branches.js";
import type { Leftovers } from "./worktree/leftovers.js";
import { Worktree } from "./worktree/worktree.js";

const SUBJECT_CHARS = 72;

/** Saved for each leased task, so that the next run can release it if this one is killed. */
interface HeldTask {
  task_id: string;
  lease_token: string;
  scratch: string;
  /** Absent without --worktree. `branch` is absent until the clone has been made. */
  worktree?: { repository: string; branch?: string };
}

/** The task's branch, unless it has landed unseen by the run (the command submitted, or the run was killed) and is now deleted. */
export async function branchLeft(worktree: HeldTask["worktree"], task?: Task): Promise<string | undefined> {
  const submitted = task?.state === "completed" && task.landing?.submitted;
  if (!worktree?.branch || !worktree.repository || !submitted) return worktree?.branch;
  const isDropped = await dropIfLanded(worktree.repository, worktree.branch, submitted).catch(() => false);
  return isDropped ? undefined : worktree.branch;
}

const heldFolder = (runFolder: string): string => join(runFolder, "held");
const cloneFolder = (scratch: string): string => join(scratch, "worktree");

/** Tells what was not committed, and removes the task's folder unless that holds work which is nowhere else. */
async function clear(run: Run, taskId: string, scratch: string, closing?: Promise<Leftovers>): Promise<void> {
  const tell = (text: string) => run.record({ type: "note", message: `${taskId}: ${text}` });
  try {
    const left = await closing;
    left?.notes.forEach(tell);
    if (scratch && !left?.keepsFolder) rmSync(scratch, { recursive: true, force: true });
  } catch (error) {
    tell(`${scratch} is left as it is: ${messageOf(error)}`);
  }
}

/** Where one task is worked on: a private folder outside the data folder, and perhaps a worktree in it. */
export class TaskFolder {
  scratch = "";
  private worktree?: Worktree;
  private heldFile?: string;

  constructor(
    private readonly run: Run,
    private readonly lease: Lease,
  ) {}

  get isOpen(): boolean {
    return this.scratch !== "";
  }

  get cwd(): string {
    return this.worktree?.path ?? this.run.plan.cwd;
  }

  /** What the command must be able to write and read in its clone, if it has one. */
  async access(): Promise<{ writable: string[]; readable: string[] } | undefined> {
    return this.worktree?.checkout.access();
  }

  async open(): Promise<void> {
    const { git: target, task } = this.lease;
    this.scratch = realpathSync(mkdtempSync(join(tmpdir(), "grammar-task-")));
    this.remember();
    if (!target) return;
    const { notice } = target;
    if (notice && !this.run.events.some((event) => event.type === "note" && event.message === notice))
      this.run.record({ type: "note", message: notice });
    this.worktree = await Worktree.open({
      git: target,
      sandbox: this.run.sandbox,
      taskId: task.task_id,
      folder: cloneFolder(this.scratch),
      resumeFrom: this.keptBranch(),
    });
    this.remember();
    const { path, branch } = this.worktree;
    this.run.record({ type: "worktree_opened", task_id: task.task_id, path, branch });
  }

  /** Gives the paths that conflict with the target as it is now. */
  async catchUp(): Promise<string[]> {
    return (await this.worktree?.catchUp())?.conflicts ?? [];
  }

  async commit(): Promise<{ commit?: string; unchanged?: boolean }> {
    if (!this.worktree) return {};
    const { task_id, objective } = this.lease.task;
    const commit = await this.worktree.commit(
      `${task_id}: ${objective.replace(/\s+/g, " ")}`.slice(0, SUBJECT_CHARS),
    );
    return { commit, unchanged: await this.worktree.isUnchanged(commit) };
  }

  /** Gives the worktree whose branch was kept. Work that git cannot save stays where it is. */
  async close(isAccepted: boolean): Promise<HeldTask["worktree"]> {
    await clear(
      this.run,
      this.lease.task.task_id,
      this.scratch,
      this.worktree?.close({ keepBranch: !isAccepted }),
    );
    return isAccepted ? undefined : this.worktree?.state;
  }

  /** Deletes the saved record. Call it once the server has ended the lease. */
  forget(): void {
    if (this.heldFile) rmSync(this.heldFile, { force: true });
  }

  private remember(): void {
    const { lease, scratch, worktree } = this;
    const held: HeldTask = {
      task_id: lease.task.task_id,
      lease_token: lease.token,
      scratch,
      worktree: lease.git && { repository: lease.git.repository, branch: worktree?.branch },
    };
    mkdirSync(heldFolder(this.run.folder), { recursive: true });
    this.heldFile = join(heldFolder(this.run.folder), `${basename(scratch)}.json`);
    writeFileSync(`${this.heldFile}.new`, JSON.stringify(held), { mode: 0o600 });
    renameSync(`${this.heldFile}.new`, this.heldFile);
  }

  /** The latest unfinished work for the same target, on this task or else on the one that it repairs. */
  private keptBranch(): string | undefined {
    const { data, plan } = this.run;
    const { task_id, parent_task } = this.lease.task;
    const ends = listRuns(data)
      .map((id) => readRun(data, id).events)
      .filter(([first]) => first?.type === "run_started" && first.branch === plan.branch)
      .flatMap((events) => events.filter((event) => event.type === "task_ended"))
      .filter((end) => end.kept_branch || end.state === "completed")
      .sort((a, b) => a.at.localeCompare(b.at));
    const lastOf = (id: string | null) => ends.findLast((end) => end.task_id === id);
    return (lastOf(task_id) ?? lastOf(parent_task))?.kept_branch;
  }
}

export function heldFiles(folder: string): string[] {
  const held = heldFolder(folder);
  return (existsSync(held) ? readdirSync(held) : [])
    .filter((name) => name.endsWith(".json"))
    .map((name) => join(held, name));
}

/** Releases the tasks and folders that dead runs still hold, and finishes their journals. */
export async function cleanUpDeadRuns(run: Run): Promise<void> {
  for (const id of listRuns(run.data)) {
    const folder = runFolder(run.data, id);
    if (!adoptIfDead(folder)) continue;
    for (const file of heldFiles(folder)) {
      await releaseHeld(run, id, file).catch((error) =>
        run.record({ type: "note", message: `The run ${id} is not fully tidied: ${messageOf(error)}` }),
      );
    }
    if (!readRun(run.data, id).events.some(({ type }) => type === "run_ended")) {
      appendEvent(folder, { type: "run_ended", outcome: "killed" });
      run.record({ type: "note", message: `Tidied up after the run ${id}, which was killed.` });
    }
    if (heldFiles(folder).length === 0) disown(folder);
  }
}

async function releaseHeld(run: Run, id: string, file: string): Promise<void> {
  const { task_id, lease_token, scratch, worktree }: HeldTask = JSON.parse(readFileSync(file, "utf8"));
  await clear(
    run,
    task_id,
    scratch,
    worktree && Worktree.tidy(worktree.repository, cloneFolder(scratch), run.sandbox),
  );
  await run.server.callWithRetry(run.signal, "WORK_RELEASE", { task_id, lease_token }).catch((error) => {
    if (!hasCode(error, "lease_lost")) throw error;
  });
  const task = await readTask(run, task_id, run.signal);
  const { folder, events } = readRun(run.data, id);
  const last = events.findLast((event) => "task_id" in event && event.task_id === task_id);
  if (last?.type === "submitted" && task.state === "completed")
    appendEvent(folder, { type: "verdict", task_id, attempt: last.attempt, ...verdictOf(task) });
  if (last?.type !== "task_ended")
    appendEvent(folder, {
      type: "task_ended",
      task_id,
      state: task.state,
      kept_branch: await branchLeft(worktree, task),
    });
  rmSync(file);
}
