import { type Caller, requireOwner } from "../../../kernel/caller.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Host } from "../../../kernel/host/host.js";
import type { ChangeSize, Repository, RepositoryPlace } from "../../../kernel/host/repository.js";
import { parseStored } from "../../../kernel/json.js";
import { requireProcesses } from "../../../kernel/process-result.js";
import type { TaskRecord } from "../tables.js";

/** Where a lease's work is to land. It is fixed with the lease, so that whoever holds the token cannot choose. */
export type Target = { branch: string; keep_green: boolean };

/** How a task's work reached its branch. `commit` is `base` when there was no change. */
export type Landing = ChangeSize & Record<"branch" | "commit" | "base" | "submitted" | "at", string>;

export const targetOf = ({ lease_target }: TaskRecord): Target | undefined =>
  lease_target === null ? undefined : parseStored<Target>(lease_target);

export const landingOf = ({ landing }: Pick<TaskRecord, "landing">): Landing | undefined =>
  landing === null ? undefined : parseStored<Landing>(landing);

export function requireRepository(host: Host): Repository {
  requireProcesses(host);
  if (host.repository) return host.repository;
  throw new GrammarError(
    "invalid",
    "Work can land on a branch only when the server has a workspace.",
    "Ask the owner to start it with --workspace on the repository.",
  );
}

/** What a worker needs to start from the branch. */
export type LeaseGit = RepositoryPlace & { branch: string; tip: string };

export async function openTarget(host: Host, caller: Caller, branch: string): Promise<LeaseGit> {
  if (!branch.startsWith("grammar/")) requireOwner(caller, "land work on a branch outside grammar/");
  const repository = requireRepository(host);
  return { ...(await repository.place()), branch, tip: await repository.requireTip(branch) };
}
