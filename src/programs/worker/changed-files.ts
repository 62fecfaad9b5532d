import { git } from "../../executor/git.js";
import type { Landing, LeaseGit } from "../../features/work/landing/state.js";

/** The files that a task landed, or else those that its kept branch changes. A report can do without them. */
export async function changedFiles(
  target: LeaseGit | undefined,
  landing: Landing | null | undefined,
  keptBranch: string | undefined,
): Promise<string[] | undefined> {
  if (!target || !(landing || keptBranch)) return undefined;
  const range = landing
    ? `${landing.base}..${landing.commit}`
    : `refs/heads/${target.branch}...refs/heads/${keptBranch}`;
  return git(target.repository, ["diff", "--name-only", "--no-renames", "-z", range, "--"]).then(
    ({ output }) => output.split("\0").filter(Boolean),
    () => undefined,
  );
}
