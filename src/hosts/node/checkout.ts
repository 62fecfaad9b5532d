import { mkdir, mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { git } from "../../executor/git.js";
import { sha256 } from "../../kernel/hash.js";
import type { ChangeSize, Checkout, Merged, RepositoryPlace } from "../../kernel/host/repository.js";
import { fingerprint } from "./fingerprint.js";
import { isProcessRunning } from "./machine.js";

const COMMITTER = { GIT_COMMITTER_NAME: "grammar", GIT_COMMITTER_EMAIL: "grammar@localhost" };
const NO_SHARED_HISTORY = "(the commit shares no history with the branch)";

// What a test left behind may be hard to delete, and that is no verdict on the work.
const removeFolder = (path: string): Promise<void> =>
  rm(path, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});

const names = (output: string): string[] => output.split("\0").filter(Boolean);

/** A clone that borrows the repository's objects, and shares none of its branches, hooks or settings. */
export async function checkOut({ repository, folder }: RepositoryPlace, base: string): Promise<Checkout> {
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

/** Those that a killed server left. */
async function removeAbandoned(prefix: string): Promise<void> {
  for (const name of await readdir(tmpdir())) {
    if (name.startsWith(prefix) && !isProcessRunning(Number.parseInt(name.slice(prefix.length), 10)))
      await removeFolder(join(tmpdir(), name));
  }
}
