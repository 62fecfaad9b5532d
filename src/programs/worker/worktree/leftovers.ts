// What a command did in its clone that no commit of the task's holds.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { isPlain } from "../../../hosts/node/git/clone.js";
import { receive } from "../../../hosts/node/git/receive.js";
import { entriesOf, SUBMODULE_MODE } from "../../../hosts/node/git/references.js";
import { listed } from "../../../hosts/node/git/target.js";
import { inTurn, newBranch } from "./branches.js";
import type { Checkout } from "./checkout.js";

const MOST_BRANCHES = 10;

export interface Leftovers {
  /** Sentences for the owner. */
  notes: string[];
  /** Some work is nowhere but in the folder, which must stay. */
  keepsFolder: boolean;
}

/** Puts stashes and other branches on branches of the owner's, and names the rest. `commit` is the task's last. */
export async function saveLeftovers(checkout: Checkout, branch: string, commit: string): Promise<Leftovers> {
  const { owner, folder } = checkout;
  const notes: string[] = [];
  const aside = await commitsAside(checkout);
  for (const other of aside.slice(0, MOST_BRANCHES)) {
    await receive(checkout, other, commit);
    const kept = await inTurn(() => newBranch(owner, `${branch}-aside`, other));
    notes.push(`A stash or a branch that the command made is kept on the branch ${kept}.`);
  }
  if (aside.length > MOST_BRANCHES) notes.push(`More of its stashes and branches are only in ${folder}.`);

  const submodules = await changedSubmodules(checkout, commit);
  if (submodules.length > 0)
    notes.push(`Work inside a submodule cannot land. That in ${listed(submodules)} is only in ${folder}.`);
  const keepsFolder = aside.length > MOST_BRANCHES || submodules.length > 0;
  const others = await checkout.list(["ls-files", "-z", "--others", "--directory", "--no-empty-directory"]);
  if (others.length > 0)
    notes.push(`Ignored files, and links that leave the repository, were not committed: ${listed(others)}.`);
  return { notes, keepsFolder };
}

/** The tips of the clone's branches and stashes that the owner's repository does not have. */
async function commitsAside(checkout: Checkout): Promise<string[]> {
  const branches = await checkout.git(["for-each-ref", "--format=%(objectname)", "refs/heads"]);
  const stashes = await checkout.git(["rev-list", "--walk-reflogs", "refs/stash", "--"], { allow: [128] });
  const tips = [...new Set(`${branches}\n${stashes}`.match(/^[0-9a-f]{40,64}$/gm))];
  const missing = await checkout.owner.lacking(tips);
  return missing.length > 1
    ? (await checkout.git(["merge-base", "--independent", ...missing])).split("\n")
    : missing;
}

/** Those with edits, or with commits that their remote lacks. */
async function changedSubmodules(checkout: Checkout, commit: string): Promise<string[]> {
  const changed: string[] = [];
  for (const path of (await entriesOf(checkout.owner, commit, SUBMODULE_MODE)).keys()) {
    const folder = join(checkout.folder, path);
    if (!isPlain(folder, "folder") || readdirSync(folder).length === 0) continue;
    const says = async (...args: string[]): Promise<boolean> => {
      const env = { GIT_DIR: join(folder, ".git"), GIT_WORK_TREE: folder };
      const { code, output } = await checkout.run(args, { env, allow: [128] });
      return code !== 0 || output !== "";
    };
    if (
      !existsSync(join(folder, ".git")) ||
      (await says("status", "--porcelain")) ||
      (await says("rev-list", "-1", "--all", "--not", "--remotes", "--tags"))
    )
      changed.push(path);
  }
  return changed;
}
