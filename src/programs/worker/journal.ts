import { appendFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Landing } from "../../features/work/landing/state.js";
import type { ShownResult } from "../../features/work/spec.js";
import type { TaskState } from "../../features/work/tables.js";
import { isJsonObject, stringifyJson, tryParseJson } from "../../kernel/json.js";
import type { Usage } from "./budget.js";

/** How one start of the command ended. Only `clean` is submitted. */
export type Exit = "clean" | "crashed" | "rate_limited" | "timed_out" | "lease_lost" | "interrupted";

/** `attempt` counts the command's starts on a task in this run, from 1. */
type OnAttempt = { task_id: string; attempt: number };

export type RunEvent =
  | {
      type: "run_started";
      pid: number;
      command: string[];
      parallel: number;
      agent: string;
      /** The target, with --worktree. */
      branch?: string;
    }
  | { type: "leased"; task_id: string; objective: string; parent_task: string | null; slot: number }
  | { type: "worktree_opened"; task_id: string; path: string; branch: string }
  | ({ type: "attempt_started"; transcript: string } & OnAttempt)
  | ({ type: "attempt_ended"; exit: Exit; reason?: string; usage?: Usage } & OnAttempt)
  | { type: "backing_off"; task_id: string; until: string; reason: string }
  /** `unchanged`: the commit adds nothing to the target branch. */
  | ({ type: "submitted"; commit?: string; unchanged?: boolean } & OnAttempt)
  | ({ type: "verdict"; accepted: boolean; results: ShownResult[]; landing?: Landing } & OnAttempt)
  /** The run has released the task. `state` is absent when the server could not be asked. `files` landed or were kept. */
  | {
      type: "task_ended";
      task_id: string;
      state?: TaskState;
      reason?: string;
      kept_branch?: string;
      files?: string[];
    }
  | { type: "note"; message: string }
  /** `killed` is written by the next run, when it tidies up. */
  | { type: "run_ended"; outcome: "finished" | "interrupted" | "stopped" | "killed"; reason?: string };

export type JournalEntry = RunEvent & { at: string };

export interface RunRecord {
  id: string;
  folder: string;
  events: JournalEntry[];
}

export const runFolder = (data: string, id: string): string => join(data, "runs", id);

const journalFile = (folder: string): string => join(folder, "journal.jsonl");

/** The line feed goes first, so that a line torn by a kill does not spoil the next. */
export function appendEvent(folder: string, event: RunEvent): JournalEntry {
  const entry = { at: new Date().toISOString(), ...event };
  appendFileSync(journalFile(folder), `\n${stringifyJson(entry)}`, { mode: 0o600 });
  return entry;
}

/** The ids of the data folder's runs, oldest first. */
export function listRuns(data: string): string[] {
  const runs = join(data, "runs");
  return (existsSync(runs) ? readdirSync(runs) : [])
    .filter((id) => existsSync(journalFile(runFolder(data, id))))
    .sort();
}

export function readRun(data: string, id: string): RunRecord {
  const folder = runFolder(data, id);
  const events = readFileSync(journalFile(folder), "utf8")
    .split("\n")
    .map((line) => tryParseJson(line))
    .filter((entry) => isJsonObject(entry) && typeof entry.type === "string");
  return { id, folder, events: events as unknown as JournalEntry[] };
}
