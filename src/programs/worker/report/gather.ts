import type { Context } from "../../../doors/cli/command.js";
import { waitOf } from "../../../features/work/commands/describe.js";
import type { Landing } from "../../../features/work/landing/target.js";
import type { ShownResult } from "../../../features/work/spec.js";
import type { TaskState } from "../../../features/work/tables.js";
import type { TaskSummary } from "../../../features/work/views.js";
import type { RowResult } from "../../../kernel/capability.js";
import type { RunRecord } from "../journal.js";
import { type RunSummary, summarize } from "./runs.js";
import { type Attempt, leaveOff, Stories, type Story } from "./stories.js";

const PAGE = 2000;

/** A task with its repairs. The attempts are the journals' word, and the rest is the server's. */
export interface TaskReport {
  task_id: string;
  objective: string;
  state: TaskState;
  reason?: string;
  waits_for?: string;
  landing?: Landing;
  /** The tests that accepted it, with their receipts. */
  tests: ShownResult[];
  attempts: Attempt[];
  kept_branches: string[];
  /** Commands for the owner. */
  next: string[];
}

export type Section = "needs_owner" | "accepted" | "unfinished" | "superseded" | "not_started";
export type Report = Record<Section, TaskReport[]> & { runs: RunSummary[]; unknown_tasks: string[] };

export async function gatherReport(context: Context, records: RunRecord[]): Promise<Report> {
  const runs = records.map((record) => summarize(context.settings.data, record));
  const stories = storiesOf(records, runs);
  const kept = keptBranches(records);
  const tasks = await allTasks(context);
  const rootOf = (id: string): string => {
    const parent = tasks.get(id)?.parent_task;
    return parent ? rootOf(parent) : id;
  };
  const families = new Map<string, TaskSummary[]>();
  for (const task of tasks.values()) {
    const root = rootOf(task.task_id);
    families.set(root, [...(families.get(root) ?? []), task]);
  }
  const report: Report = {
    runs,
    needs_owner: [],
    accepted: [],
    unfinished: [],
    superseded: [],
    not_started: [],
    unknown_tasks: [...stories.keys()].filter((id) => !tasks.has(id)),
  };
  for (const [root, family] of families) {
    const told = family.flatMap(({ task_id }) => stories.get(task_id) ?? []);
    if (told.length === 0 && family.every(isClosed)) continue;
    context.output.progress(`Reading ${root}`);
    const entry = await reportTask(context, root, family, told);
    for (const [branch, id] of kept) if (rootOf(id) === root) entry.kept_branches.push(branch);
    report[sectionOf(entry, told)].push(entry);
  }
  report.accepted.sort((a, b) => (a.landing?.at ?? "").localeCompare(b.landing?.at ?? ""));
  return report;
}

const isClosed = ({ state }: TaskSummary): boolean => state === "completed" || state === "superseded";

function sectionOf({ state, next }: TaskReport, told: Story[]): Section {
  if (state === "completed") return "accepted";
  if (state === "superseded") return "superseded";
  if (next.length > 0) return "needs_owner";
  return told.length > 0 ? "unfinished" : "not_started";
}

function storiesOf(records: RunRecord[], runs: RunSummary[]): Map<string, Story> {
  const all = new Map<string, Story>();
  for (const [index, { events }] of records.entries()) {
    const stories = new Stories();
    for (const entry of events) stories.add(entry);
    for (const [id, story] of stories.byTask) {
      if (runs[index]?.outcome !== "running") leaveOff(story);
      const { attempts = [] } = all.get(id) ?? {};
      story.attempts.unshift(...attempts);
      all.set(id, story);
    }
  }
  return all;
}

/** Each with its task. A later lease that takes a branch up again decides anew whether it stays. */
function keptBranches(records: RunRecord[]): Map<string, string> {
  const kept = new Map<string, string>();
  const entries = records.flatMap(({ events }) => events).sort((a, b) => a.at.localeCompare(b.at));
  for (const entry of entries) {
    if (entry.type === "worktree_opened") kept.delete(entry.branch);
    if (entry.type === "task_ended" && entry.kept_branch) kept.set(entry.kept_branch, entry.task_id);
  }
  return kept;
}

async function allTasks({ client }: Context): Promise<Map<string, TaskSummary>> {
  const tasks = new Map<string, TaskSummary>();
  for (let cursor: number | null = 0; cursor !== null; ) {
    const page: RowResult<"WORK_LIST"> = await client.call("WORK_LIST", { limit: PAGE, cursor });
    for (const task of page.tasks) tasks.set(task.task_id, task);
    cursor = page.next;
  }
  return tasks;
}

async function reportTask(
  { client, commandLine }: Context,
  root: string,
  family: TaskSummary[],
  told: Story[],
): Promise<TaskReport> {
  const { task } = await client.call("WORK_GET", { task_id: root });
  const attempts = told
    .flatMap((story) => story.attempts)
    .sort((a, b) => a.started_at.localeCompare(b.started_at));
  const stuck = isClosed(task) ? undefined : family.find(({ state }) => state === "needs_owner");
  const { task_id, objective, state } = task;
  const entry: TaskReport = {
    task_id,
    objective,
    state,
    reason: stuck?.reason ?? task.reason ?? (isClosed(task) ? undefined : told.at(-1)?.ended?.reason),
    waits_for: stuck ? undefined : waitOf(task),
    tests: [],
    attempts,
    kept_branches: [],
    next: stuck ? ["show", "retry", "supersede"].map((verb) => commandLine("work", verb, root)) : [],
  };
  if (state !== "completed") return entry;

  // The answer to the submission that completed it may never have reached the runner.
  const landing = task.landing ?? undefined;
  const last = attempts.at(-1);
  const winner = landing
    ? attempts.findLast(({ submitted }) => submitted === landing.submitted)
    : last?.outcome === "no_verdict"
      ? last
      : undefined;
  if (winner) winner.outcome = "accepted";
  return { ...entry, landing, tests: task.results };
}
