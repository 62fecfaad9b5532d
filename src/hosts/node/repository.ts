import { mkdir, mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { git } from "../../executor/git.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type { ChangeSize, Checkout, Merged, Repository, RepositoryPlace } from "../../kernel/host/host.js";
import { fingerprint } from "./fingerprint.js";
import { isProcessRunning } from "./machine.js";

const NOT_A_REPOSITORY = 128;

export function createRepository(workspace: string): Repository {
  const resolve = async (name: string): Promise<string | undefined> =>
    (await git(workspace, ["rev-parse", "--verify", "--quiet", `${name}^{commit}`], { allow: [1] })).output ||
    undefined;
  const tip = (branch: string): Promise<string | undefined> => resolve(`refs/heads/${branch}`);

  async function place(): Promise<RepositoryPlace> {
    const { code, output } = await git(workspace, ["rev-parse", "--show-toplevel", "--show-prefix"], {
      allow: [NOT_A_REPOSITORY],
    });
    const [repository = "", folder = ""] = output.split("\n");
    if (code === 0) return { repository, folder };
    throw new GrammarError(
      "invalid",
      "The server's workspace is not in a git repository that it may use.",
      "Start the server with --workspace on a repository that its user owns.",
    );
  }

  /** An empty `from` means that the branch must not exist. */
  async function swap(branch: string, from: string, to: string): Promise<boolean> {
    try {
      await git(workspace, ["update-ref", "--no-deref", "-m", "grammar", `refs/heads/${branch}`, to, from]);
      return true;
    } catch (error) {
      if (((await tip(branch)) ?? "") === from) throw error;
      return false;
    }
  }

  async function refuseIfCheckedOut(branch: string): Promise<void> {
    const { output } = await git(workspace, [
      "for-each-ref",
      "--format=%(worktreepath)",
      `refs/heads/${branch}`,
    ]);
    if (output.trim() === "") return;
    throw new GrammarError(
      "invalid",
      `The branch ${branch} is checked out in ${output.trim()}, and moving it would change that checkout.`,
      "Switch that checkout to another branch, or name another with --branch.",
      { argument: "branch" },
    );
  }

  return {
    place,
    tip,
    hasCommit: async (commit) => (await resolve(commit)) === commit,
    checkOut: async (commit) => checkOut(await place(), commit),
    async requireTip(branch) {
      const { code } = await git(workspace, ["check-ref-format", `refs/heads/${branch}`], { allow: [1] });
      if (code !== 0 || /^(?:-|HEAD$|refs\/)/.test(branch))
        throw new GrammarError(
          "invalid",
          `${quoted(branch)} is not a branch's name.`,
          "Write it like grammar/accepted.",
        );
      const present = await tip(branch);
      if (present) return refuseIfCheckedOut(branch).then(() => present);
      const head = await resolve("HEAD");
      if (!head)
        throw new GrammarError(
          "invalid",
          "The repository has no commit to start from.",
          "Make a first commit.",
        );
      await swap(branch, "", head);
      return (await tip(branch)) ?? head;
    },
    async isOnBranch(commit, branch) {
      const ancestry = ["merge-base", "--is-ancestor", commit, `refs/heads/${branch}`];
      return (
        (await tip(branch)) !== undefined &&
        (await resolve(commit)) !== undefined &&
        (await git(workspace, ancestry, { allow: [1] })).code === 0
      );
    },
    async advance(branch, from, to) {
      await refuseIfCheckedOut(branch);
      return swap(branch, from, to);
    },
  };
}

const COMMITTER = { GIT_COMMITTER_NAME: "grammar", GIT_COMMITTER_EMAIL: "grammar@localhost" };
const NO_SHARED_HISTORY = "(the commit shares no history with the branch)";

// What a test left behind may be hard to delete, and that is no verdict on the work.
const removeFolder = (path: string): Promise<void> =>
  rm(path, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});

const names = (output: string): string[] => output.split("\0").filter(Boolean);

/** A clone that borrows the repository's objects, and shares none of its branches, hooks or settings. */
async function checkOut({ repository, folder }: RepositoryPlace, base: string): Promise<Checkout> {
  const prefix = `grammar-checkout-${sha256(repository).slice(0, 8)}-`;
  await removeAbandoned(prefix);
  const top = await mkdtemp(join(tmpdir(), `${prefix}${process.pid}-`));
  const workspace = join(top, folder);
  try {
    await git(top, ["clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", repository, "."]);
    await git(top, ["checkout", "--quiet", "--detach", base]);
    await mkdir(workspace, { recursive: true });
  } catch (error) {
    await removeFolder(top);
    throw error;
  }

  async function merge(submitted: string, message: string): Promise<Merged> {
    if ((await git(top, ["merge-base", base, submitted], { allow: [1] })).code !== 0)
      return { conflicts: [NO_SHARED_HISTORY] };
    const [name = "", email = ""] = (
      await git(top, ["log", "-1", "--no-show-signature", "--format=%an%n%ae", submitted])
    ).output.split("\n");
    const env = { ...COMMITTER, GIT_AUTHOR_NAME: name || "grammar", GIT_AUTHOR_EMAIL: email };
    // Squashed, since the commits of refused attempts must not become the branch's history.
    const merging = await git(top, ["merge", "--squash", "--ff", "--no-verify-signatures", submitted], {
      env,
      allow: [1],
    });
    if (merging.code !== 0)
      return { conflicts: names((await git(top, ["diff", "--name-only", "-z", "--diff-filter=U"])).output) };
    const tree = (await git(top, ["write-tree"])).output;
    const size = sizeOf((await git(top, ["diff-tree", "-r", "-M", "--numstat", base, tree])).output);
    if (size.files === 0) return { commit: base, size, altered: [] };
    const commit = (await git(top, ["commit-tree", tree, "-p", base], { env, input: message })).output;
    await git(top, ["reset", "--quiet", "--soft", commit]);
    // Before any test runs, since tests are the worker's code and could change this clone.
    await git(repository, [
      "fetch",
      "--quiet",
      "--no-tags",
      "--no-write-fetch-head",
      "--no-recurse-submodules",
      "--",
      top,
      "HEAD",
    ]);
    const altered = names(
      (await git(top, ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=DMT", base, tree])).output,
    );
    return {
      commit,
      size,
      altered: altered.filter((path) => path.startsWith(folder)).map((path) => path.slice(folder.length)),
    };
  }

  return {
    folder: workspace,
    merge,
    fingerprint: (paths) => fingerprint(workspace, paths),
    remove: () => removeFolder(top),
  };
}

function sizeOf(numstat: string): ChangeSize {
  const counts = numstat
    .split("\n")
    .filter(Boolean)
    .map((line) => line.split("\t"));
  const total = (column: number): number =>
    counts.reduce((sum, cells) => sum + (Number(cells[column]) || 0), 0);
  return { files: counts.length, insertions: total(0), deletions: total(1) };
}

/** Removes the clones that a killed server left behind. */
async function removeAbandoned(prefix: string): Promise<void> {
  for (const name of await readdir(tmpdir())) {
    if (name.startsWith(prefix) && !isProcessRunning(Number.parseInt(name.slice(prefix.length), 10)))
      await removeFolder(join(tmpdir(), name));
  }
}
