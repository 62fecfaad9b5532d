import { counted } from "../../../doors/cli/text.js";
import type { Landing } from "../../../features/work/landing/state.js";
import { blocks, type ShownResult } from "../../../features/work/spec.js";
import { totalOf, type Usage } from "../budget.js";
import type { Exit, JournalEntry } from "../journal.js";
import { dollars, tokenCount } from "./text.js";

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
  /** When the command ended, before any tests ran. */
  ended_at?: string;
  usage?: Usage;
  transcript: string;
  outcome: Outcome;
  reason?: string;
  /** The commit that was handed in. */
  submitted?: string;
  results: ShownResult[];
}

/** What the journals say of one task. */
export interface TaskHistory {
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

/** Folds journal entries into each task's history, for the report and the live table alike. */
export class Histories {
  readonly byTask = new Map<string, TaskHistory>();
  private readonly unchanged = new WeakSet<Attempt>();

  add(entry: JournalEntry): void {
    if (entry.type === "leased") this.lease(entry);
    const history = "task_id" in entry ? this.byTask.get(entry.task_id) : undefined;
    if (!history) return;
    const attempt = history.attempts.at(-1);
    switch (entry.type) {
      case "attempt_started": {
        const { task_id, at, transcript } = entry;
        closeLastAttempt(history);
        history.resumes_at = undefined;
        history.attempts.push({ task_id, started_at: at, transcript, outcome: "working", results: [] });
        break;
      }
      case "attempt_ended":
        if (!attempt) break;
        Object.assign(attempt, { ended_at: entry.at, usage: entry.usage });
        if (entry.exit !== "clean") Object.assign(attempt, { outcome: entry.exit, reason: entry.reason });
        break;
      case "backing_off":
        history.resumes_at = entry.until;
        break;
      case "submitted":
        if (!attempt) break;
        Object.assign(attempt, { outcome: "testing", submitted: entry.commit });
        if (entry.unchanged) this.unchanged.add(attempt);
        break;
      case "verdict":
        history.landing = entry.landing;
        if (!attempt) break;
        attempt.results = entry.results;
        attempt.outcome = entry.accepted ? "accepted" : this.refusalOf(attempt);
        break;
      case "task_ended":
        closeLastAttempt(history);
        history.ended = entry;
    }
  }

  private lease({ task_id, objective, at }: Extract<JournalEntry, { type: "leased" }>): void {
    const { attempts = [] } = this.byTask.get(task_id) ?? {};
    const history = { task_id, objective, attempts, leased_at: at };
    closeLastAttempt(history);
    this.byTask.set(task_id, history);
  }

  private refusalOf(attempt: Attempt): Outcome {
    const named = attempt.results
      .map(({ failure_class = "" }) => OUTCOME_OF_CLASS[failure_class])
      .find(Boolean);
    return named ?? (this.unchanged.has(attempt) ? "no_change" : "refused");
  }
}

/** Marks an unfinished last attempt as cut short, for when no more of its events can come. */
export function closeLastAttempt({ attempts }: TaskHistory): void {
  const last = attempts.at(-1);
  if (last?.outcome === "working") last.outcome = "cut_short";
  if (last?.outcome === "testing") last.outcome = "no_verdict";
}

const OUTCOMES: Record<Outcome, string> = {
  working: "working",
  testing: "being tested",
  accepted: "accepted",
  refused: "refused",
  conflict: "merge conflict",
  protected_changed: "edited a protected file",
  setup_failed: "its setup failed",
  no_change: "made no change, and was refused",
  crashed: "crashed",
  rate_limited: "rate limited",
  timed_out: "timed out",
  lease_lost: "lost its lease",
  interrupted: "interrupted",
  cut_short: "cut short before it was handed in",
  no_verdict: "handed in, but no verdict came",
};

const shortHash = (commit: string): string => commit.slice(0, 12);

const sizeOf = ({ files, insertions, deletions }: Landing): string =>
  `${counted(files, "file")}, +${insertions} -${deletions}`;

export const usageOf = (attempts: Attempt[]): Usage | undefined =>
  totalOf(attempts.map(({ usage }) => usage));

export const describeUsage = ({ tokens, cost }: Usage): string =>
  cost === undefined ? tokenCount(tokens) : `${tokenCount(tokens)}, ${dollars(cost)}`;

/** How an attempt went, in a phrase. */
export function describeAttempt({ outcome, reason, results }: Attempt): string {
  const failed = results.filter(blocks);
  const causes = failed.map(({ conflicts, failure_class, message, invariant }) => {
    if (conflicts?.length) return conflicts.join(", ");
    return failure_class === "protected_changed" ? message : `expected that ${invariant}`;
  });
  const cause = reason ?? causes.join("; ");
  return cause ? `${OUTCOMES[outcome]}: ${cause}` : OUTCOMES[outcome];
}

export function describeAcceptance(landing: Landing | null | undefined): string {
  if (!landing) return "accepted";
  return landing.commit === landing.base
    ? `accepted with no change: its tests already passed at ${shortHash(landing.commit)}`
    : `accepted as ${shortHash(landing.commit)} (${sizeOf(landing)})`;
}
