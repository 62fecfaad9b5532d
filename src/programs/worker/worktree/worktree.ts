import { existsSync, mkdirSync, readdirSync, realpathSync } from "node:fs";
import { rm } from "node:fs/promises";
import { resolve } from "node:path";
import { git, type PlainArguments } from "../../../executor/git.js";
import type { Sandbox } from "../../../executor/sandbox/sandbox.js";
import type { LeaseGit } from "../../../features/work/landing/state.js";
import { type CloneRecord, OwnerRepository } from "../../../hosts/node/git/owner.js";
import { receive } from "../../../hosts/node/git/receive.js";
import { GrammarError } from "../../../kernel/errors.js";
import { deleteBranch, inTurn, isInUse, newBranch, taskBranch } from "./branches.js";
import { Checkout } from "./checkout.js";
import { commitLeftovers, type OpenMerge } from "./commit.js";
import { type Leftovers, saveLeftovers } from "./leftovers.js";

/** Recorded in the owner's repository, for the run that tidies up after a kill. */
interface State extends CloneRecord, Record<"repository" | "target" | "path", string> {
  /** The last commit known to have no markers. The owner's repository has it. */
  settled: string;
  /** A kept branch's work, which must outlive whatever the command does to the branch. */
  inherited?: string | undefined;
  merge?: OpenMerge | undefined;
  /** The work is on the branch, and the files may be half made or half removed. */
  closing?: boolean;
}

const NOTHING_LEFT: Leftovers = { notes: [], keepsFolder: false };

/** One task's clone, and its branch in the owner's repository. Its methods are for when the command is not running. */
export class Worktree {
  /** Where the command runs. */
  readonly path: string;
  readonly branch: string;
  readonly checkout: Checkout;

  private constructor(
    private readonly owner: OwnerRepository,
    sandbox: Sandbox,
    readonly state: State,
  ) {
    this.path = state.path;
    this.branch = state.branch;
    this.checkout = new Checkout(owner, state.folder, sandbox);
  }

  /** `folder` must be new or empty. `resumeFrom` is a kept branch, and is ignored if it has gone. */
  static async open(options: {
    git: LeaseGit;
    sandbox: Sandbox;
    taskId: string;
    folder: string;
    resumeFrom?: string | undefined;
  }): Promise<Worktree> {
    const { repository, tip, branch: target } = options.git;
    const { taskId, resumeFrom } = options;
    mkdirSync(options.folder, { recursive: true });
    const folder = realpathSync(options.folder);
    if (readdirSync(folder).length)
      throw new GrammarError("exists", `${folder} has files in it.`, "Give the worktree an empty folder.");
    const owner = await OwnerRepository.open(repository);
    const name = taskBranch(taskId);
    const kept = resumeFrom && (await owner.tip(resumeFrom));
    const settled = kept || tip;
    const continues = kept && [resumeFrom, resumeFrom.replace(/-\d+$/, "")].includes(name);
    const worktree = await inTurn(async () => {
      const resumes = continues && !(await isInUse(owner, resumeFrom));
      const branch = resumes ? resumeFrom : await newBranch(owner, name, settled);
      const path = resolve(folder, options.git.folder);
      const inherited = resumes ? settled : undefined;
      const made = new Worktree(owner, options.sandbox, {
        repository,
        target,
        taskId,
        branch,
        folder,
        path,
        settled,
        inherited,
      });
      made.save({ closing: true });
      return made;
    });
    try {
      await worktree.checkout.repair(worktree.branch, settled);
      worktree.checkout.makeFolder(worktree.path);
    } catch (error) {
      await worktree.close({ keepBranch: worktree.state.inherited !== undefined });
      throw error;
    }
    worktree.save({ closing: false });
    return worktree;
  }

  /** Removes a clone that a killed run left, and keeps its work on its branch. Safe to repeat. */
  static async tidy(repository: string, folder: string, sandbox: Sandbox): Promise<Leftovers> {
    const owner = await OwnerRepository.open(repository);
    const state = owner.clones<State>().find((clone) => clone.folder === folder);
    if (state) return new Worktree(owner, sandbox, state).close({ keepBranch: true });
    if (!existsSync(resolve(folder, ".git"))) return NOTHING_LEFT;
    return { notes: [`${folder} may hold unsaved work, and is left as it is.`], keepsFolder: true };
  }

  /** Commits whatever the command left. While a conflict is unresolved, gives the work before the merge. */
  async commit(message: string): Promise<string> {
    return (await this.record(message)).commit;
  }

  /** Whether a commit adds nothing to the target. */
  async isUnchanged(commit: string): Promise<boolean> {
    const range = `refs/heads/${this.state.target}...${commit}`;
    const args: PlainArguments = ["diff", "--quiet", "--no-ext-diff", "--no-textconv", range, "--"];
    return (await git(this.owner.path, args, { allow: [1, 128] })).code === 0;
  }

  /** Merges the target's present tip in, and leaves any conflicts in the files for the command. */
  async catchUp(): Promise<{ conflicts: string[] }> {
    const { owner, checkout, state } = this;
    const { commit: ours, conflicts } = await this.record("Keep unfinished work");
    const theirs = await owner.tip(state.target);
    const paths = conflicts.length || !theirs ? conflicts : await this.merge(ours, theirs);
    checkout.makeFolder(this.path);
    return { conflicts: paths };
  }

  /** With `keepBranch`, anything not yet committed goes onto the branch first. */
  async close({ keepBranch }: { keepBranch: boolean }): Promise<Leftovers> {
    const { owner, checkout, state, branch } = this;
    let left = NOTHING_LEFT;
    try {
      if (!state.closing && existsSync(state.folder)) {
        const last = keepBranch ? await this.commit("Keep unfinished work") : state.settled;
        left = await saveLeftovers(checkout, branch, last);
      }
      this.save({ closing: true });
      if (!keepBranch) await inTurn(() => deleteBranch(owner, branch));
      if (!left.keepsFolder) await rm(state.folder, { recursive: true, force: true, maxRetries: 3 });
      return left;
    } finally {
      owner.forget(state);
    }
  }

  private async merge(ours: string, theirs: string): Promise<string[]> {
    const { owner, checkout, state } = this;
    await checkout.git(["update-ref", "--no-deref", `refs/heads/${state.target}`, theirs], { allow: [128] });
    const common = await checkout.mergeBase(ours, theirs);
    if (common === theirs) return [];
    await owner.fetchFiles([theirs, common].filter(Boolean));
    const plainly = ["--ff", "--commit", "--no-squash", "--no-autostash", "--no-verify-signatures"];
    await checkout.git(["merge", ...plainly, "-m", `Merge ${state.target}`, theirs], { allow: [1] });
    const paths = await checkout.unmerged();
    if (paths.length) this.save({ merge: { ours, theirs, paths, tree: await checkout.snapshot(ours) } });
    else this.save({ settled: await this.publish(await checkout.git(["rev-parse", "HEAD"])) });
    return paths;
  }

  private async record(message: string): Promise<{ commit: string; conflicts: string[] }> {
    const { owner, checkout, state, branch } = this;
    const { settled, inherited } = state;
    const isRemade = await checkout.repair(branch, settled);
    // The merge's tree went with the repository, but its markers may still be in the files.
    if (isRemade && state.merge) this.save({ merge: { ...state.merge, tree: state.merge.ours } });
    await checkout.keepIfLeft(branch);
    const known = { since: settled, target: await owner.tip(state.target), merge: state.merge };
    const { commit, conflicts } = await commitLeftovers(checkout, known, message);
    if (inherited && (await checkout.mergeBase(inherited, commit)) !== inherited) {
      await inTurn(() => newBranch(owner, `${branch}-earlier`, inherited));
      this.save({ inherited: undefined });
    }
    await this.publish(commit);
    await checkout.git(["update-ref", "--no-deref", `refs/heads/${branch}`, commit]);
    if (conflicts.length) return { commit, conflicts };
    await checkout.returnToBranch(branch);
    this.save({ settled: commit, merge: undefined });
    return { commit, conflicts };
  }

  /** Puts a commit of the clone's on the task's branch in the owner's repository. */
  private async publish(commit: string): Promise<string> {
    await receive(this.checkout, commit, this.state.settled);
    await this.owner.git(["update-ref", `refs/heads/${this.branch}`, commit]);
    return commit;
  }

  private save(changes: Partial<State>): void {
    this.owner.record(Object.assign(this.state, changes));
  }
}
