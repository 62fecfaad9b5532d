import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../kernel/errors.js";
import { branchLeft, type Held, heldFolder } from "./desk.js";
import { appendEvent, listRuns, readRun, runFolder } from "./journal.js";
import { readTask } from "./lease.js";
import { adoptIfDead, disown } from "./ownership.js";
import type { Run } from "./run.js";
import { hasCode } from "./server-link.js";
import { verdictOf } from "./submission.js";
import { Worktree } from "./worktree.js";

export function heldFiles(folder: string): string[] {
  const held = heldFolder(folder);
  return (existsSync(held) ? readdirSync(held) : [])
    .filter((name) => name.endsWith(".json"))
    .map((name) => join(held, name));
}

/** Lets go of all that dead runs still hold, and finishes their journals. */
export async function tidyDeadRuns(run: Run): Promise<void> {
  for (const id of listRuns(run.data)) {
    const folder = runFolder(run.data, id);
    if (!adoptIfDead(folder)) continue;
    for (const file of heldFiles(folder)) {
      await letGo(run, id, file).catch((error) =>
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

async function letGo(run: Run, id: string, file: string): Promise<void> {
  const { task_id, lease_token, scratch, worktree }: Held = JSON.parse(readFileSync(file, "utf8"));
  try {
    // The kill may have come while the worktree was being made.
    await Worktree.tidy(worktree ?? { path: join(scratch, "worktree") });
  } finally {
    await run.server.callWithRetry(run.signal, "WORK_RELEASE", { task_id, lease_token }).catch((error) => {
      if (!hasCode(error, "lease_lost")) throw error;
    });
  }
  rmSync(scratch, { recursive: true, force: true });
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
