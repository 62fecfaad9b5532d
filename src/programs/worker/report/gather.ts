import type { Context } from "../../../doors/cli/command.js";
import { waitOf } from "../../../features/work/commands/describe.js";
import type { Landing } from "../../../features/work/landing/state.js";
import type { ShownResult } from "../../../features/work/spec.js";
import type { TaskState } from "../../../features/work/tables.js";
import type { TaskSummary } from "../../../features/work/views.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { totalOf, type Usage } from "../budget.js";
import { type JournalEntry, listRuns, type RunRecord, readRun } from "../journal.js";
import { isRunProcess } from "../ownership.js";
import { type Attempt, closeLastAttempt, Histories, type TaskHistory, usageOf } from "./history.js";
import { secondsBetween } from "./text.js";

type Entry<Type> = Extract<JournalEntry, { type: Type }>;

export type RunSummary = {
  id: string;
  folder: string;
  outcome: Entry<"run_ended">["outcome"] | "running";
  notes: string[];
  command?: string[];
  usage?: Usage;
} & Partial<Record<"reason" | "branch" | "started_at" | "last_event_at", string>>;

/** A run that ended like this left its work to the next. */
const CARRIED_ON: RunSummary["outcome"][] = ["killed", "interrupted"];

function summarize(data: string, { id, folder, events }: RunRecord): RunSummary {
  const start = events.find((entry) => entry.type === "run_started");
  const end = events.findLast((entry) => entry.type === "run_ended");
  const outcome = end?.outcome ?? (start && isRunProcess(data, start.pid) ? "running" : "killed");
  // What follows a kill is written by the run that tidies up, perhaps much later.
  const own =
    end?.outcome === "killed"
      ? events.filter(({ type }) => !["verdict", "task_ended", "run_ended"].includes(type))
      : events;
  return {
    id,
    folder,
    outcome,
    reason: end?.reason,
    command: start?.command,
    usage: totalOf(events.map((entry) => (entry.type === "attempt_ended" ? entry.usage : undefined))),
    branch: start?.branch,
    started_at: start?.at,
    last_event_at: own.at(-1)?.at,
    notes: events.flatMap((entry) => (entry.type === "note" ? entry.message : [])),
  };
}

/** The named run, or else the latest with those that ran beside it or left their work to it, oldest first. */
export function chooseRuns(data: string, named: string | undefined): RunRecord[] {
  const ids = listRuns(data);
  if (ids.length === 0)
    throw new GrammarError(
      "not_found",
      `No run has been made with the data folder ${data}.`,
      "Start one with `grammar work run`, or give the --data that it was started with.",
    );
  if (named !== undefined) {
    if (ids.includes(named)) return [readRun(data, named)];
    throw new GrammarError(
      "not_found",
      `There is no run ${quoted(named)}.`,
      `Leave it out for the latest, or name one of: ${ids.slice(-5).join(", ")}.`,
    );
  }
  let chosen: RunRecord[] = [];
  let busyUntil = "";
  let isCarriedOn = false;
  let isRunning = false;
  for (const id of ids) {
    const run = readRun(data, id);
    const { outcome, started_at = "", last_event_at = "" } = summarize(data, run);
    if (!isRunning && !isCarriedOn && started_at >= busyUntil) chosen = [];
    chosen.push(run);
    if (last_event_at > busyUntil) busyUntil = last_event_at;
    isCarriedOn = CARRIED_ON.includes(outcome);
    isRunning ||= outcome === "running";
  }
  return chosen;
}

const PAGE = 2000;

/** A task with its repairs. The attempts come from the journals, and the rest from the server. */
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
  /** What it landed, or else what its kept work changes. Known only for a run that lands on a branch. */
  files?: string[];
  /** How long its command ran, and what the agent says that it used, over all these attempts. */
  seconds: number;
  usage?: Usage;
  kept_branches: string[];
  /** Commands for the owner. */
  next: string[];
}

export type Section = "needs_owner" | "accepted" | "unfinished" | "superseded" | "not_started";
export type Report = Record<Section, TaskReport[]> & { runs: RunSummary[]; unknown_tasks: string[] };

export async function gatherReport(context: Context, records: RunRecord[]): Promise<Report> {
  const runs = records.map((record) => summarize(context.settings.data, record));
  const histories = historiesOf(records, runs);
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
    unknown_tasks: [...histories.keys()].filter((id) => !tasks.has(id)),
  };
  for (const [root, family] of families) {
    const taskHistories = family.flatMap(({ task_id }) => histories.get(task_id) ?? []);
    if (taskHistories.length === 0 && family.every(isClosed)) continue;
    context.output.progress(`Reading ${root}`);
    const entry = await reportTask(context, root, family, taskHistories);
    for (const [branch, id] of kept) if (rootOf(id) === root) entry.kept_branches.push(branch);
    report[sectionOf(entry, taskHistories)].push(entry);
  }
  report.accepted.sort((a, b) => (a.landing?.at ?? "").localeCompare(b.landing?.at ?? ""));
  return report;
}

const isClosed = ({ state }: TaskSummary): boolean => state === "completed" || state === "superseded";

function sectionOf({ state, next }: TaskReport, taskHistories: TaskHistory[]): Section {
  if (state === "completed") return "accepted";
  if (state === "superseded") return "superseded";
  if (next.length > 0) return "needs_owner";
  return taskHistories.length > 0 ? "unfinished" : "not_started";
}

function historiesOf(records: RunRecord[], runs: RunSummary[]): Map<string, TaskHistory> {
  const all = new Map<string, TaskHistory>();
  for (const [index, { events }] of records.entries()) {
    const histories = new Histories();
    for (const entry of events) histories.add(entry);
    for (const [id, history] of histories.byTask) {
      if (runs[index]?.outcome !== "running") closeLastAttempt(history);
      const { attempts = [] } = all.get(id) ?? {};
      history.attempts.unshift(...attempts);
      all.set(id, history);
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
  taskHistories: TaskHistory[],
): Promise<TaskReport> {
  const { task } = await client.call("WORK_GET", { task_id: root });
  const attempts = taskHistories
    .flatMap((history) => history.attempts)
    .sort((a, b) => a.started_at.localeCompare(b.started_at));
  const stuck = isClosed(task) ? undefined : family.find(({ state }) => state === "needs_owner");
  const { task_id, objective, state } = task;
  const entry: TaskReport = {
    task_id,
    objective,
    state,
    reason:
      stuck?.reason ?? task.reason ?? (isClosed(task) ? undefined : taskHistories.at(-1)?.ended?.reason),
    waits_for: stuck ? undefined : waitOf(task),
    tests: [],
    attempts,
    files: taskHistories
      .flatMap(({ ended }) => (ended?.files ? ended : []))
      .sort((a, b) => a.at.localeCompare(b.at))
      .at(-1)?.files,
    seconds: attempts.reduce(
      (sum, { started_at, ended_at = started_at }) => sum + secondsBetween(started_at, ended_at),
      0,
    ),
    usage: usageOf(attempts),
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
