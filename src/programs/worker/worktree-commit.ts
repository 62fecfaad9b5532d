import type { Checkout } from "./worktree-checkout.js";
import { findUnresolved, type Left } from "./worktree-conflicts.js";

/** Makes one commit of what the command left, and moves no branch. `conflicts` are still open in the files. */
export async function commitLeftovers(
  checkout: Checkout,
  known: Omit<Left, "tree" | "head">,
  message: string,
): Promise<{ commit: string; conflicts: string[] }> {
  const { since, merge } = known;
  const tree = await checkout.snapshot(since);
  const current = await checkout.resolve("HEAD");
  // An orphan branch's history could not be merged, but its files can.
  const head = current && (await checkout.mergeBase(current, since)) ? current : since;
  const theirs = await checkout.resolve("MERGE_HEAD");
  const unresolved = await findUnresolved(checkout, { ...known, tree, head });
  if (!unresolved) {
    const commit = await checkout.commitTree(tree, theirs ? [head, theirs] : [head], message);
    return { commit, conflicts: [] };
  }

  // The other edits are kept. The target is no parent of this commit, so none of its side can be lost.
  const edits = await checkout.changes(merge?.tree ?? unresolved.ours, tree);
  for (const path of unresolved.paths) edits.delete(path);
  const salvaged = await checkout.apply(unresolved.ours, [...edits.values()]);
  const commit = await checkout.commitTree(salvaged, [unresolved.ours], message);
  // The merge stays open for the next attempt, away from the branch.
  await checkout.git(["update-ref", "--no-deref", "HEAD", head]);
  if (!merge || theirs || (await checkout.mergeBase(head, merge.theirs)) === merge.theirs)
    return { commit, conflicts: unresolved.paths };

  // The command made git forget the merge and kept its markers, so it has to be begun again.
  await checkout.git(["read-tree", tree]);
  await checkout.git(["reset", "--quiet", "--hard", commit]);
  return { commit, conflicts: [] };
}
