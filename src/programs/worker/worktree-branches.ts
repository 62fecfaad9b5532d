import { setTimeout as sleep } from "node:timers/promises";
import { git } from "../../executor/git.js";

const RETRY_DELAYS_MS = [50, 200, 800];
let lastTurn: Promise<unknown> = Promise.resolve();

/** Git trips over a worktree that is half made, so changes take turns, and wait out other processes' too. */
export function inTurn<T>(change: () => Promise<T>): Promise<T> {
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
export const taskBranch = (taskId: string): string =>
  `grammar/task/${taskId.replace(/[^\w.-]|^\.|\.(?=\.|$|lock$)/gi, "_")}`;

export async function tipOf(repository: string, branch: string): Promise<string | undefined> {
  const args = ["rev-parse", "--quiet", "--verify", `refs/heads/${branch}^{commit}`];
  return (await git(repository, args, { allow: [1] })).output || undefined;
}

/** Makes `name`, or else `name-2` and so on. Some file systems ignore case, so this does too. */
export async function newBranch(repository: string, name: string, commit: string): Promise<string> {
  const { output } = await git(repository, ["for-each-ref", "--format=%(refname)/", "refs/heads/grammar"]);
  const taken = (branch: string) => output.toLowerCase().includes(`refs/heads/${branch.toLowerCase()}/`);
  let branch = name;
  for (let number = 2; taken(branch); number++) branch = `${name}-${number}`;
  await git(repository, ["update-ref", `refs/heads/${branch}`, commit, ""]);
  return branch;
}

export async function isCheckedOut(repository: string, branch: string): Promise<boolean> {
  const { output } = await git(repository, ["worktree", "list", "--porcelain"]);
  return output.split("\n").includes(`branch refs/heads/${branch}`);
}

/** The user's own name if git knows it, and a stand-in if not. */
export async function identity(repository: string): Promise<Record<string, string>> {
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
