import { chmod, mkdir, mkdtemp, readdir, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cachesBeside } from "../../../executor/sandbox/caches.js";
import type { Sandbox } from "../../../executor/sandbox/sandbox.js";
import { sha256 } from "../../../kernel/hash.js";
import { isProcessRunning } from "../process-ids.js";
import { Clone } from "./clone.js";
import type { OwnerRepository } from "./owner.js";
import { receive } from "./receive.js";

const NO_SHARED_HISTORY = "(the commit shares no history with the branch)";
const COMMITTER = { GIT_COMMITTER_NAME: "grammar", GIT_COMMITTER_EMAIL: "grammar@localhost" };
const AUTHOR = { GIT_AUTHOR_NAME: "grammar", GIT_AUTHOR_EMAIL: "grammar@localhost" };

// What a test left behind may be hard to delete, and that is no verdict on the work.
async function removeFolder(path: string): Promise<void> {
  const remove = () => rm(path, { recursive: true, force: true, maxRetries: 3 });
  await remove()
    .catch(() => makeWritable(path).then(remove))
    .catch(() => {});
}

/** Go makes the folders in its cache read-only. */
async function makeWritable(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true }))
    if (entry.isDirectory()) await makeWritable(join(folder, entry.name));
}

/** The server's own copy of one commit, in which it merges and tests. */
export class TemporaryClone extends Clone {
  private constructor(
    owner: OwnerRepository,
    folder: string,
    sandbox: Sandbox,
    readonly base: string,
  ) {
    super(owner, folder, sandbox);
  }

  static async open(owner: OwnerRepository, sandbox: Sandbox, base: string): Promise<TemporaryClone> {
    const prefix = `grammar-checkout-${sha256(owner.path).slice(0, 8)}-`;
    await removeAbandoned(prefix);
    const folder = await realpath(await mkdtemp(join(tmpdir(), `${prefix}${process.pid}-`)));
    const clone = new TemporaryClone(owner, folder, sandbox, base);
    try {
      // This fails if another user of the temporary folder has taken the name.
      await mkdir(cachesBeside(folder), { mode: 0o700 });
      await clone.create(base);
      // Tests judge the whole commit, however little of it the owner has checked out.
      for (const name of ["info/sparse-checkout", "hooks"]) clone.remove(name);
      await clone.git(["reset", "--quiet", "--hard", "--no-recurse-submodules"]);
      return clone;
    } catch (error) {
      await clone.discard();
      throw error;
    }
  }

  /** Merges a commit into the files and the index. */
  async merge(commit: string): Promise<{ conflicts: string[] } | { tree: string; isChanged: boolean }> {
    const common = await this.owner.git(["merge-base", "--all", this.base, commit], { allow: [1] });
    if (!common) return { conflicts: [NO_SHARED_HISTORY] };
    await this.owner.fetchFiles([commit, ...common.split("\n")]);
    const args = ["merge", "--squash", "--ff", "--no-verify-signatures", commit];
    if ((await this.run(args, { env: { ...COMMITTER, ...AUTHOR }, allow: [1] })).code !== 0)
      return { conflicts: await this.list(["diff", "--name-only", "-z", "--diff-filter=U"]) };
    const [tree, before] = await Promise.all([
      this.git(["write-tree"]),
      this.owner.git(["rev-parse", `${this.base}^{tree}`]),
    ]);
    return { tree, isChanged: tree !== before };
  }

  /** Commits a merged tree on top of the base, and gives the commit to the owner's repository. */
  async commit(
    tree: string,
    message: string,
    more: { parent?: string; author?: typeof AUTHOR },
  ): Promise<string> {
    const args = ["commit-tree", tree, "-p", this.base, ...(more.parent ? ["-p", more.parent] : [])];
    const commit = await this.git(args, {
      env: { ...COMMITTER, ...(more.author ?? AUTHOR) },
      input: message,
    });
    await this.git(["reset", "--quiet", "--soft", commit]);
    await receive(this, commit, this.base);
    return commit;
  }

  async discard(): Promise<void> {
    await Promise.all([this.folder, cachesBeside(this.folder)].map(removeFolder));
  }
}

/** Removes the clones that a killed server left behind. */
async function removeAbandoned(prefix: string): Promise<void> {
  for (const name of await readdir(tmpdir())) {
    if (name.startsWith(prefix) && !isProcessRunning(Number.parseInt(name.slice(prefix.length), 10)))
      await removeFolder(join(tmpdir(), name));
  }
}
