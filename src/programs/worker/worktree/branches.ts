// The branches in the owner's repository that hold tasks' work.
import { setTimeout as sleep } from "node:timers/promises";
import { OwnerRepository } from "../../../hosts/node/git/owner.js";

const RETRY_DELAYS_MS = [50, 200, 800];
let lastTurn: Promise<unknown> = Promise.resolve();

/** Two tasks must not choose one name, so changes take turns, and wait out other processes' too. */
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

/** Makes `name`, or else `name-2` and so on. Some file systems ignore case, so this does too. */
export async function newBranch(owner: OwnerRepository, name: string, commit: string): Promise<string> {
  const refs = await owner.git(["for-each-ref", "--format=%(refname)/", "refs/heads/grammar"]);
  const taken = (branch: string) => refs.toLowerCase().includes(`refs/heads/${branch.toLowerCase()}/`);
  let branch = name;
  for (let number = 2; taken(branch); number++) branch = `${name}-${number}`;
  await owner.git(["update-ref", `refs/heads/${branch}`, commit, ""]);
  return branch;
}

/** Whether the owner has it checked out, or a worker is on it. */
export async function isInUse(owner: OwnerRepository, branch: string): Promise<boolean> {
  return owner.clones().some((clone) => clone.branch === branch) || (await owner.checkoutOf(branch)) !== "";
}

export async function deleteBranch(owner: OwnerRepository, branch: string): Promise<boolean> {
  if (await owner.checkoutOf(branch)) return false;
  await owner.git(["update-ref", "-d", `refs/heads/${branch}`]);
  return true;
}

/** Deletes a kept branch that holds just the files of the commit which was accepted, and says whether it did. */
export async function dropIfLanded(repository: string, branch: string, submitted: string): Promise<boolean> {
  const owner = await OwnerRepository.open(repository);
  return inTurn(async () => {
    const trees = await owner.git(["rev-parse", `refs/heads/${branch}^{tree}`, `${submitted}^{tree}`], {
      allow: [128],
    });
    const [kept, accepted] = trees.split("\n");
    return kept === accepted && !(await isInUse(owner, branch)) && deleteBranch(owner, branch);
  });
}
