import { resolve } from "node:path";
import { plainText } from "../../executor/exact-text.js";
import { git } from "../../executor/git.js";
import type { Sandbox } from "../../executor/sandbox/sandbox.js";
import { tracerOf } from "../../features/work/definition/tracer.js";
import { GrammarError } from "../../kernel/errors.js";
import type {
  ChangeSize,
  Checkout,
  Merged,
  Repository,
  RepositoryPlace,
} from "../../kernel/host/executor.js";
import { Semaphore } from "../../util/concurrency.js";
import { fileTree } from "./file-tree.js";
import { fingerprint } from "./fingerprint.js";
import { Clone, isPlain } from "./git/clone.js";
import { OwnerRepository } from "./git/owner.js";
import { receive } from "./git/receive.js";
import { lfsPointers, newOutwardLinks, unknownLfsFiles, unknownSubmodules } from "./git/references.js";
import { TargetBranch } from "./git/target.js";
import { TemporaryClone } from "./git/temporary-clone.js";

const NOT_A_REPOSITORY = 128;

export function createRepository(workspace: string, sandbox: Sandbox): Repository {
  let opened: OwnerRepository | undefined;
  const owner = async () => (opened ??= await OwnerRepository.open((await place()).repository));
  const targets = new Map<string, TargetBranch>();
  /** Git refuses two changes to a repository's settings at once. */
  const opening = new Semaphore(1);

  async function target(branch: string): Promise<TargetBranch> {
    const found = targets.get(branch) ?? (await TargetBranch.named(await owner(), sandbox, branch));
    targets.set(branch, found);
    return found;
  }

  async function place(): Promise<RepositoryPlace> {
    const { code, output } = await git(workspace, ["rev-parse", "--show-toplevel", "--show-prefix"], {
      allow: [NOT_A_REPOSITORY],
    });
    const [repository = "", folder = ""] = output.split("\n");
    if (code === 0) return { repository, folder };
    throw new GrammarError(
      "invalid",
      "The workspace is not in a git repository that its server or machine may use.",
      "Start that with --workspace on a repository that its user owns.",
    );
  }

  return {
    place,
    tip: async (branch) => (await owner()).tip((await target(branch)).name),
    openBranch: (branch, signal) => opening.run(signal, async () => (await target(branch)).open()),
    requireTip: async (branch) => (await target(branch)).requireTip(),
    advance: async (branch, from, to) => (await target(branch)).advance(from, to),
    checkOut: async (commit) =>
      checkoutOf(await TemporaryClone.open(await owner(), sandbox, commit), (await place()).folder),
    async obtain(commit, task) {
      const repository = await owner();
      if ((await repository.resolve(commit)) === commit) return true;
      for (const { folder } of repository.clones().filter(({ taskId }) => taskId === task)) {
        const clone = new Clone(repository, folder, sandbox);
        if (clone.isIntact && (await clone.git(["cat-file", "-t", commit], { allow: [1, 128] })) === "commit")
          await receive(clone, commit);
      }
      return (await repository.resolve(commit)) === commit;
    },
    async isOnBranch(commit, branch) {
      const repository = await owner();
      const tip = await repository.tip((await target(branch)).name);
      return (
        tip !== undefined &&
        (await repository.resolve(commit)) !== undefined &&
        repository.contains(tip, commit)
      );
    },
  };
}

function checkoutOf(clone: TemporaryClone, folder: string): Checkout {
  const { owner, base } = clone;
  const workspace = resolve(clone.folder, folder);
  clone.makeFolder(workspace);

  async function merge(submitted: string, message: string): Promise<Merged> {
    const pointers = await lfsPointers(clone);
    // Squashed, since the commits of refused attempts must not become the branch's history.
    const merged = await clone.merge(submitted);
    if ("conflicts" in merged) return { conflicts: merged.conflicts.map(plainText) };
    if (!merged.isChanged) return { commit: base, size: sizeOf(""), altered: [] };
    const [name, email = ""] = (
      await owner.git(["log", "-1", "--no-show-signature", "--format=%an%n%ae", submitted])
    ).split("\n");
    const author = { GIT_AUTHOR_NAME: name || "grammar", GIT_AUTHOR_EMAIL: email };
    // The owner has it before any test runs, since tests are the worker's code and could change this clone.
    const commit = await clone.commit(merged.tree, message, { author });
    const each = (paths: string[], fault: string) => paths.map((path) => `${plainText(path)} ${fault}`);
    const unsafe = [
      ...each(await newOutwardLinks(owner, base, commit), "is a link that leaves the repository"),
      ...each(
        await unknownSubmodules(owner, base, commit),
        "is a submodule at a commit that the owner lacks",
      ),
      ...each(await unknownLfsFiles(clone, pointers), "points to an LFS file that the owner lacks"),
    ];
    if (unsafe.length > 0) return { unsafe };
    if (!isPlain(workspace, "folder"))
      return { unsafe: [`${folder} is the workspace, and must stay a folder`] };
    const diff = (...how: string[]) => owner.git(["diff-tree", "-r", ...how, base, commit]);
    const altered = (await diff("-z", "--name-only", "--diff-filter=DMT"))
      .split("\0")
      .filter(Boolean)
      .map(plainText);
    return {
      commit,
      size: sizeOf(await diff("-M", "--numstat")),
      altered: altered.filter((path) => path.startsWith(folder)).map((path) => path.slice(folder.length)),
    };
  }

  return {
    folder: workspace,
    tracer: tracerOf(fileTree(clone.folder, folder)),
    merge,
    async restore(paths) {
      const input = paths.map((path) => `:(literal)${folder}${path}\0`).join("");
      const list = ["--pathspec-from-file=-", "--pathspec-file-nul"];
      await clone.git(["restore", `--source=${base}`, "--staged", "--worktree", ...list], { input });
    },
    fingerprint: (paths) => fingerprint(workspace, paths),
    remove: () => clone.discard(),
  };
}

export function sizeOf(numstat: string): ChangeSize {
  const counts = numstat
    .split("\n")
    .filter(Boolean)
    .map((line) => line.split("\t"));
  const total = (column: number): number =>
    counts.reduce((sum, cells) => sum + (Number(cells[column]) || 0), 0);
  return { files: counts.length, insertions: total(0), deletions: total(1) };
}
