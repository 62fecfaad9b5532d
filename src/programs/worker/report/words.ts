import { counted } from "../../../doors/cli/text.js";
import type { Landing } from "../../../features/work/landing/target.js";
import type { Attempt, Outcome } from "./stories.js";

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

/** How an attempt went, in a phrase. */
export function tellAttempt({ outcome, reason, results }: Attempt): string {
  const failed = results.filter(({ passed }) => !passed);
  const causes = failed.map(({ conflicts, failure_class, message, invariant }) => {
    if (conflicts?.length) return conflicts.join(", ");
    return failure_class === "protected_changed" ? message : `expected that ${invariant}`;
  });
  const cause = reason ?? causes.join("; ");
  return cause ? `${OUTCOMES[outcome]}: ${cause}` : OUTCOMES[outcome];
}

export function tellAcceptance(landing: Landing | null | undefined): string {
  if (!landing) return "accepted";
  return landing.commit === landing.base
    ? `accepted with no change: its tests already passed at ${shortHash(landing.commit)}`
    : `accepted as ${shortHash(landing.commit)} (${sizeOf(landing)})`;
}
