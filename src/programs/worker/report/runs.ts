import { GrammarError, quoted } from "../../../kernel/errors.js";
import { type JournalEntry, listRuns, type RunRecord, readRun } from "../journal.js";
import { isRunProcess } from "../ownership.js";

type Entry<Type> = Extract<JournalEntry, { type: Type }>;

export type RunSummary = {
  id: string;
  folder: string;
  outcome: Entry<"run_ended">["outcome"] | "running";
  notes: string[];
  command?: string[];
} & Partial<Record<"reason" | "branch" | "started_at" | "last_event_at", string>>;

/** A run that ended like this left its work to the next. */
const CARRIED_ON: RunSummary["outcome"][] = ["killed", "interrupted"];

export function summarize(data: string, { id, folder, events }: RunRecord): RunSummary {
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
  let night: RunRecord[] = [];
  let busyUntil = "";
  let isCarriedOn = false;
  let isRunning = false;
  for (const id of ids) {
    const run = readRun(data, id);
    const { outcome, started_at = "", last_event_at = "" } = summarize(data, run);
    if (!isRunning && !isCarriedOn && started_at >= busyUntil) night = [];
    night.push(run);
    if (last_event_at > busyUntil) busyUntil = last_event_at;
    isCarriedOn = CARRIED_ON.includes(outcome);
    isRunning ||= outcome === "running";
  }
  return night;
}
