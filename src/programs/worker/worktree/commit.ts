import { type Checkout, pathOf } from "./checkout.js";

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

/** A merge that was handed to the command with conflicts in it. */
export interface OpenMerge {
  ours: string;
  theirs: string;
  /** The files as git left them, markers and all. */
  tree: string;
  paths: string[];
}

interface Unresolved {
  paths: string[];
  /** The task's work without the merge. It still conflicts, so the server refuses it again. */
  ours: string;
}

interface Left {
  /** The files and the commit that the command left. */
  tree: string;
  head: string;
  /** The last commit known to have no markers. */
  since: string;
  target: string | undefined;
  merge: OpenMerge | undefined;
}

const MARKER = "^(<{7,}|>{7,})([[:space:]]|$)";

/** What is still in conflict in `tree`, whoever began the merge, and whether or not it was committed. */
async function findUnresolved(
  checkout: Checkout,
  { tree, head, since, target, merge }: Left,
): Promise<Unresolved | undefined> {
  const markers = async (where: string, path: string) => {
    const args = ["grep", "-haE", "--no-color", "--no-line-number", "--no-column", MARKER, where];
    const lines = await checkout.git([...args, "--", `:(literal)${path}`], { allow: [1] });
    return lines.split(/\r?\n|\r$/).filter(Boolean);
  };
  /** A marker that one of the sides already had is the file's own text. */
  const marked = async (paths: string[], sides: string[], where = tree) => {
    const found: string[] = [];
    for (const path of paths) {
      let lines = await markers(where, path);
      for (const side of sides) {
        const own = lines.length ? await markers(side, path) : [];
        lines = lines.filter((line) => !own.includes(line));
      }
      if (lines.length) found.push(path);
    }
    return found;
  };

  const unmerged = await checkout.unmerged();
  if (merge) {
    // A binary or deleted file has no markers. It is resolved once it is changed or staged.
    const changed = await checkout.changes(merge.tree, tree);
    const withMarkers = await marked(merge.paths, [merge.ours, merge.theirs]);
    const untouched = (path: string) => unmerged.includes(path) && !changed.has(path);
    const paths = merge.paths.filter((path) => withMarkers.includes(path) || untouched(path));
    if (paths.length) return { paths, ours: merge.ours };
  }

  const history = ["rev-list", "--merges", "--first-parent", "--parents", "--reverse", head, `^${since}`];
  for (const line of (await checkout.git(history)).split("\n").filter(Boolean)) {
    const [commit = "", ours = "", ...theirs] = line.split(" ");
    const blended = await checkout.list([
      "diff-tree",
      "-r",
      "-z",
      "-c",
      "--name-only",
      "--no-commit-id",
      commit,
    ]);
    const paths = await marked(blended, [ours, ...theirs]);
    if (paths.length) return { paths, ours };
  }

  // Staging a file hides its conflict from the index, and a finished rebase leaves no merge to look at.
  const staged = await checkout.list(["ls-files", "-z", "--resolve-undo"]);
  const base = (target && (await checkout.mergeBase(head, target))) || since;
  const [taken, made] = [await checkout.changes(since, base), await checkout.changes(base, tree)];
  const rebased = (await checkout.mergeBase(since, base)) === base ? [] : [...taken.keys()];
  const suspects = new Set([...unmerged, ...staged.map(pathOf), ...rebased.filter((path) => made.has(path))]);
  const sides = [since, base, (await checkout.resolve("MERGE_HEAD")) ?? base];
  const changed = await checkout.changes(head, tree);
  const untouched = merge ? [] : unmerged.filter((path) => !changed.has(path));
  const paths = [...new Set([...(await marked([...suspects], sides)), ...untouched])];
  if (!paths.length) return undefined;
  for (const ours of [checkout.rebasing() ?? head, await checkout.resolve("ORIG_HEAD")])
    if (ours && !(await marked(paths, sides, ours)).length) return { paths, ours };
  return { paths, ours: since };
}
