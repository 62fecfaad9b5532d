import type { Landing } from "../../../features/work/landing/target.js";
import type { ShownResult } from "../../../features/work/spec.js";
import type { Exit, JournalEntry } from "../journal.js";

export type Outcome =
  | Exclude<Exit, "clean">
  | "working"
  | "testing"
  | "accepted"
  | "refused"
  | "conflict"
  | "protected_changed"
  | "setup_failed"
  | "no_change"
  /** The run ended, or let go of the task, while the command ran or before the verdict came. */
  | "cut_short"
  | "no_verdict";

export interface Attempt {
  /** The task that was leased, which may be a repair. */
  task_id: string;
  started_at: string;
  transcript: string;
  outcome: Outcome;
  reason?: string;
  /** The commit that was handed in. */
  submitted?: string;
  results: ShownResult[];
}

/** What the journals say of one task. */
export interface Story {
  task_id: string;
  objective: string;
  attempts: Attempt[];
  leased_at: string;
  ended?: Extract<JournalEntry, { type: "task_ended" }>;
  resumes_at?: string;
  landing?: Landing;
}

const OUTCOME_OF_CLASS: Partial<Record<string, Outcome>> = {
  conflict: "conflict",
  protected_changed: "protected_changed",
  setup: "setup_failed",
};

/** Folds journal entries into each task's story, for the report and the live table alike. */
export class Stories {
  readonly byTask = new Map<string, Story>();
  private readonly unchanged = new WeakSet<Attempt>();

  add(entry: JournalEntry): void {
    if (entry.type === "leased") this.lease(entry);
    const story = "task_id" in entry ? this.byTask.get(entry.task_id) : undefined;
    if (!story) return;
    const attempt = story.attempts.at(-1);
    switch (entry.type) {
      case "attempt_started": {
        const { task_id, at, transcript } = entry;
        leaveOff(story);
        story.resumes_at = undefined;
        story.attempts.push({ task_id, started_at: at, transcript, outcome: "working", results: [] });
        break;
      }
      case "attempt_ended":
        if (attempt && entry.exit !== "clean")
          Object.assign(attempt, { outcome: entry.exit, reason: entry.reason });
        break;
      case "backing_off":
        story.resumes_at = entry.until;
        break;
      case "submitted":
        if (!attempt) break;
        Object.assign(attempt, { outcome: "testing", submitted: entry.commit });
        if (entry.unchanged) this.unchanged.add(attempt);
        break;
      case "verdict":
        story.landing = entry.landing;
        if (!attempt) break;
        attempt.results = entry.results;
        attempt.outcome = entry.accepted ? "accepted" : this.refusalOf(attempt);
        break;
      case "task_ended":
        leaveOff(story);
        story.ended = entry;
    }
  }

  private lease({ task_id, objective, at }: Extract<JournalEntry, { type: "leased" }>): void {
    const { attempts = [] } = this.byTask.get(task_id) ?? {};
    const story = { task_id, objective, attempts, leased_at: at };
    leaveOff(story);
    this.byTask.set(task_id, story);
  }

  private refusalOf(attempt: Attempt): Outcome {
    const named = attempt.results
      .map(({ failure_class = "" }) => OUTCOME_OF_CLASS[failure_class])
      .find(Boolean);
    return named ?? (this.unchanged.has(attempt) ? "no_change" : "refused");
  }
}

/** Closes an attempt of which nothing more will be heard. */
export function leaveOff({ attempts }: Story): void {
  const last = attempts.at(-1);
  if (last?.outcome === "working") last.outcome = "cut_short";
  if (last?.outcome === "testing") last.outcome = "no_verdict";
}
