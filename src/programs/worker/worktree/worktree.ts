import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { git } from "../../../executor/git.js";
import type { LeaseGit } from "../../../features/work/landing/state.js";
import { GrammarError } from "../../../kernel/errors.js";
import { Checkout } from "./checkout.js";
import type { OpenMerge } from "./commit.js";
import { commitLeftovers } from "./commit.js";

/** Kept in a file beside the worktree, for the run that tidies up after a kill. */
interface State extends Record<"repository" | "target" | "branch" | "folder" | "path" | "gitDir", string> {
  /** The last commit known to have no markers. */
  settled: string;
  /** A kept branch's work, which must outlive whatever the command does to the branch. */
  inherited?: string | undefined;
  merge?: OpenMerge | undefined;
  /** The work is on the branch, and the files may be half removed. */
  closing?: boolean;
}

const stateFile = (folder: string): string => `${folder}.worktree.json`;

/** One task's checkout and branch. Its methods are for when the command is not running. */
export class Worktree {
  /** Where the command runs. */
  readonly path: string;
  readonly branch: string;

  private constructor(
    readonly state: State,
    private readonly checkout: Checkout,
  ) {
    this.path = state.path;
    this.branch = state.branch;
  }

  /** `folder` must be new or empty. `resumeFrom` is a kept branch, and is ignored if it has gone. */
  static async open(options: {
    git: LeaseGit;
    taskId: string;
    folder: string;
    resumeFrom?: string | undefined;
  }): Promise<Worktree> {
    const { repository, tip, branch: target } = options.git;
    const { resumeFrom } = options;
    const folder = resolve(options.folder);
    if (existsSync(folder) && readdirSync(folder).length)
      throw new GrammarError("exists", `${folder} has files in it.`, "Give the worktree an empty folder.");
    const name = taskBranch(options.taskId);
    const kept = resumeFrom && (await tipOf(repository, resumeFrom));
    const settled = kept || tip;
    const continues = kept && [resumeFrom, resumeFrom.replace(/-\d+$/, "")].includes(name);
    const branch = await inTurn(async () =>
      continues && !(await isCheckedOut(repository, resumeFrom))
        ? resumeFrom
        : newBranch(repository, name, settled),
    );
    await inTurn(() => git(repository, ["worktree", "add", "--no-checkout", folder, branch]));
    const gitDir = (await git(folder, ["rev-parse", "--absolute-git-dir"])).output;
    const path = resolve(folder, options.git.folder);
    const inherited = branch === resumeFrom ? settled : undefined;
    const state = { repository, target, branch, folder, path, gitDir, settled, inherited, closing: true };
    const worktree = await Worktree.from(state);
    worktree.save({});
    try {
      await worktree.checkout.git(["reset", "--quiet", "--hard", "--no-recurse-submodules"]);
      mkdirSync(path, { recursive: true });
    } catch (error) {
      await worktree.close({ keepBranch: inherited !== undefined });
      throw error;
    }
    worktree.save({ closing: false });
    return worktree;
  }

  /** Removes a worktree that a killed run left, and keeps its work on its branch. Safe to repeat. */
  static async tidy({ path, branch }: { path: string; branch?: string }): Promise<void> {
    for (let folder = resolve(path); folder !== dirname(folder); folder = dirname(folder)) {
      if (!existsSync(stateFile(folder))) continue;
      const state: State = JSON.parse(readFileSync(stateFile(folder), "utf8"));
      if (state.branch === (branch ?? state.branch))
        return (await Worktree.from(state)).close({ keepBranch: true });
    }
  }

  private static async from(state: State): Promise<Worktree> {
    return new Worktree(state, new Checkout(state.folder, state.gitDir, await identity(state.repository)));
  }

  /** Commits whatever the command left. While a conflict is unresolved, gives the work before the merge. */
  async commit(message: string): Promise<string> {
    return (await this.record(message)).commit;
  }

  /** Merges the target's present tip in, and leaves any conflicts in the files for the command. */
  async catchUp(): Promise<{ conflicts: string[] }> {
    const { checkout, state } = this;
    const { commit: ours, conflicts } = await this.record("Keep unfinished work");
    const theirs = await tipOf(state.repository, state.target);
    if (conflicts.length || !theirs) return { conflicts };
    const plainly = ["--ff", "--commit", "--no-squash", "--no-autostash", "--no-verify-signatures"];
    await checkout.git(["merge", ...plainly, "-m", `Merge ${state.target}`, theirs], { allow: [1] });
    mkdirSync(this.path, { recursive: true });
    const paths = await checkout.unmerged();
    if (paths.length) this.save({ merge: { ours, theirs, paths, tree: await checkout.snapshot(ours) } });
    else this.save({ settled: await checkout.git(["rev-parse", "HEAD"]) });
    return { conflicts: paths };
  }

  /** With `keepBranch`, anything not yet committed goes onto the branch first. */
  async close({ keepBranch }: { keepBranch: boolean }): Promise<void> {
    const { repository, folder, gitDir, branch, closing } = this.state;
    if (!existsSync(stateFile(folder))) return;
    if (keepBranch && !closing && this.isRegistered()) await this.record("Keep unfinished work");
    this.save({ closing: true });
    await inTurn(async () => {
      // `git worktree prune` would also forget the user's worktrees on a drive that is unplugged.
      if (this.isRegistered()) rmSync(gitDir, { recursive: true, force: true });
      if (!keepBranch && !(await isCheckedOut(repository, branch)))
        await git(repository, ["update-ref", "-d", `refs/heads/${branch}`]);
    });
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
    rmSync(stateFile(folder));
  }

  /** Git gives the name of a removed worktree to the next one. */
  private isRegistered(): boolean {
    const { folder, gitDir } = this.state;
    const file = join(gitDir, "gitdir");
    const link = existsSync(file) ? readFileSync(file, "utf8").trim() : "";
    return resolve(gitDir, link) === join(realpathSync(dirname(folder)), basename(folder), ".git");
  }

  private async record(message: string): Promise<{ commit: string; conflicts: string[] }> {
    const { checkout, state, branch } = this;
    const { settled, merge, inherited } = state;
    await checkout.mend(branch);
    const target = await tipOf(state.repository, state.target);
    const { commit, conflicts } = await commitLeftovers(checkout, { since: settled, target, merge }, message);
    if (inherited && (await checkout.mergeBase(inherited, commit)) !== inherited) {
      await inTurn(() => newBranch(state.repository, `${branch}-earlier`, inherited));
      this.save({ inherited: undefined });
    }
    await checkout.git(["update-ref", `refs/heads/${branch}`, commit]);
    if (conflicts.length) return { commit, conflicts };
    await checkout.standOn(branch);
    this.save({ settled: commit, merge: undefined });
    return { commit, conflicts };
  }

  private save(changes: Partial<State>): void {
    const file = stateFile(this.state.folder);
    writeFileSync(`${file}.new`, JSON.stringify(Object.assign(this.state, changes)));
    renameSync(`${file}.new`, file);
  }
}

const RETRY_DELAYS_MS = [50, 200, 800];
let lastTurn: Promise<unknown> = Promise.resolve();

/** Git trips over a worktree that is half made, so changes take turns, and wait out other processes' too. */
function inTurn<T>(change: () => Promise<T>): Promise<T> {
  const turn = lastTurn.then(async () => {
    for (const delay of RETRY_DELAYS_MS) {
      try {
        return await change();
      } catch {
        await sleep(delay);
      }
    }
    return change();
  });
  lastTurn = turn.catch(() => {});
  return turn;
}

/** An id may hold what a branch's name may not: `..`, or an ending of `.` or `.lock`. */
const taskBranch = (taskId: string): string =>
  `grammar/task/${taskId.replace(/[^\w.-]|^\.|\.(?=\.|$|lock$)/gi, "_")}`;

export async function tipOf(repository: string, branch: string): Promise<string | undefined> {
  const args = ["rev-parse", "--quiet", "--verify", `refs/heads/${branch}^{commit}`];
  return (await git(repository, args, { allow: [1] })).output || undefined;
}

/** Makes `name`, or else `name-2` and so on. Some file systems ignore case, so this does too. */
async function newBranch(repository: string, name: string, commit: string): Promise<string> {
  const { output } = await git(repository, ["for-each-ref", "--format=%(refname)/", "refs/heads/grammar"]);
  const taken = (branch: string) => output.toLowerCase().includes(`refs/heads/${branch.toLowerCase()}/`);
  let branch = name;
  for (let number = 2; taken(branch); number++) branch = `${name}-${number}`;
  await git(repository, ["update-ref", `refs/heads/${branch}`, commit, ""]);
  return branch;
}

async function isCheckedOut(repository: string, branch: string): Promise<boolean> {
  const { output } = await git(repository, ["worktree", "list", "--porcelain"]);
  return output.split("\n").includes(`branch refs/heads/${branch}`);
}

/** The user's own name if git knows it, and a stand-in if not. */
async function identity(repository: string): Promise<Record<string, string>> {
  const env: Record<string, string> = {};
  for (const role of ["GIT_AUTHOR", "GIT_COMMITTER"]) {
    const { code } = await git(repository, ["var", `${role}_IDENT`], { allow: [128] });
    if (code) Object.assign(env, { [`${role}_NAME`]: "grammar", [`${role}_EMAIL`]: "grammar@localhost" });
  }
  return env;
}

/** Deletes a kept branch that holds just the files of the commit which was accepted, and says whether it did. */
export async function dropIfLanded(repository: string, branch: string, submitted: string): Promise<boolean> {
  const ref = `refs/heads/${branch}`;
  const args = ["diff", "--quiet", "--no-ext-diff", ref, submitted, "--"];
  return inTurn(async () => {
    if ((await git(repository, args, { allow: [1, 128] })).code !== 0) return false;
    if (await isCheckedOut(repository, branch)) return false;
    await git(repository, ["update-ref", "-d", ref]);
    return true;
  });
}
