import { git } from "../../executor/git.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { Repository, RepositoryPlace } from "../../kernel/host/repository.js";
import { checkOut } from "./checkout.js";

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
