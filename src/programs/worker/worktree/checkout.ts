import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type GitOptions, git } from "../../../executor/git.js";

const SUBMODULE_MODE = "160000";
const IN_PROGRESS = ["rebase-merge", "rebase-apply", "sequencer"];

/** The path in a line of `ls-files --stage` or `ls-tree`. */
export const pathOf = (entry: string): string => entry.slice(entry.indexOf("\t") + 1);

/** A worktree's files and index. Git is told where both are, so it can never find the user's instead. */
export class Checkout {
  constructor(
    private readonly folder: string,
    readonly gitDir: string,
    private readonly identity: Record<string, string>,
  ) {}

  async git(args: string[], options: GitOptions = {}): Promise<string> {
    const env = { ...this.identity, GIT_DIR: this.gitDir, GIT_WORK_TREE: this.folder, ...options.env };
    return (await git(this.folder, args, { ...options, env })).output;
  }

  /** For a command that was given `-z`. */
  async list(args: string[]): Promise<string[]> {
    return (await this.git(args)).split("\0").filter(Boolean);
  }

  async resolve(name: string): Promise<string | undefined> {
    return (await this.git(["rev-parse", "--quiet", "--verify", name], { allow: [1] })) || undefined;
  }

  mergeBase(one: string, other: string): Promise<string> {
    return this.git(["merge-base", one, other], { allow: [1] });
  }

  async unmerged(): Promise<string[]> {
    const entries = await this.list(["ls-files", "-z", "--unmerged"]);
    return [...new Set(entries.map(pathOf))];
  }

  /** The commit that a rebase in progress started from. */
  rebasing(): string | undefined {
    const file = IN_PROGRESS.map((name) => join(this.gitDir, name, "orig-head")).find(existsSync);
    return file && readFileSync(file, "utf8").trim();
  }

  /** Undoes what a killed or careless command does to git's own files. The command must have ended. */
  async mend(branch: string): Promise<void> {
    const branchLock = join("..", "..", "refs", "heads", `${branch}.lock`);
    for (const lock of ["index.lock", "HEAD.lock", "ORIG_HEAD.lock", "ours.lock", branchLock]) {
      const file = join(this.gitDir, lock);
      if (existsSync(file)) rmSync(file);
    }
    const gone = !existsSync(this.folder);
    mkdirSync(this.folder, { recursive: true });
    const link = join(this.folder, ".git");
    if (!statSync(link, { throwIfNoEntry: false })?.isFile()) {
      rmSync(link, { recursive: true, force: true });
      writeFileSync(link, `gitdir: ${this.gitDir}\n`);
    }
    if (gone) await this.git(["reset", "--quiet", "--hard"]);
  }

  /** The tree of every file that is not ignored. It is built on a copy, so the index keeps its conflicts. */
  async snapshot(start: string): Promise<string> {
    const env = { GIT_INDEX_FILE: join(this.gitDir, "ours") };
    const run = (args: string[], input?: string) => this.git(args, { env, input: input ?? "" });
    const list = async (args: string[]) => (await run(args)).split("\0").filter(Boolean);
    const entries = await this.list(["ls-files", "-z", "--stage"]);
    const submodules = await this.submodules(start);
    const kept = entries.filter(
      (entry) => !entry.startsWith(SUBMODULE_MODE) || submodules.has(pathOf(entry)),
    );
    const staged = kept.map((entry) => `${entry.replace(/ \d\t/, " 0\t")}\0`);
    await run(["read-tree", "--empty"]);
    await run(["update-index", "-z", "--index-info"], staged.join(""));
    // Files that a sparse checkout leaves out have not been deleted.
    const absent = (await this.list(["ls-files", "-z", "-t"])).filter((entry) => entry.startsWith("S "));
    const skipped = absent.map((entry) => `${entry.slice(2)}\0`).join("");
    if (skipped) await run(["update-index", "--skip-worktree", "-z", "--stdin"], skipped);

    // A nested repository would be added as a link to a commit that nobody has. Git takes it for
    // a plain folder once the index has an entry inside it, which `add` then drops.
    for (;;) {
      const others = await list(["ls-files", "-z", "--others", "--exclude-standard"]);
      const nested = others.filter((path) => path.endsWith("/"));
      if (!nested.length) break;
      const empty = await run(["hash-object", "-w", "--stdin"]);
      const placeholders = nested.map((path) => `100644 ${empty} 0\t${path}.grammar-placeholder\0`);
      await run(["update-index", "-z", "--index-info"], placeholders.join(""));
    }
    await run(["add", "--all", ...(skipped ? ["--sparse"] : [])]);
    return run(["write-tree"]);
  }

  /** Those that the repository had at `start`, and those that `.gitmodules` now declares. */
  private async submodules(start: string): Promise<Set<string>> {
    const had = (await this.list(["ls-tree", "-rz", start]))
      .filter((entry) => entry.startsWith(SUBMODULE_MODE))
      .map(pathOf);
    const args = ["config", "-z", "--file", ".gitmodules", "--get-regexp", "^submodule\\..*\\.path$"];
    const declared = (await this.git(args, { allow: [1, 128] })).split("\0");
    return new Set([...had, ...declared.map((entry) => entry.slice(entry.indexOf("\n") + 1))]);
  }

  /** The paths that differ between two trees, each with its line for `update-index --index-info`. */
  async changes(from: string, to: string): Promise<Map<string, string>> {
    const fields = await this.list(["diff-tree", "-r", "-z", "--no-renames", from, to]);
    const changes = new Map<string, string>();
    for (let at = 0; at < fields.length; at += 2) {
      const [record = "", path = ""] = fields.slice(at, at + 2);
      const [, mode, , hash] = record.split(" ");
      changes.set(path, `${mode} ${hash} 0\t${path}\0`);
    }
    return changes;
  }

  /** The tree of `commit`, with lines from `changes`. */
  async apply(commit: string, lines: string[]): Promise<string> {
    const env = { GIT_INDEX_FILE: join(this.gitDir, "ours") };
    await this.git(["read-tree", commit], { env });
    await this.git(["update-index", "-z", "--index-info"], { env, input: lines.join("") });
    return this.git(["write-tree"], { env });
  }

  /** Makes no commit where there is nothing to record. */
  async commitTree(tree: string, parents: [string, ...string[]], message: string): Promise<string> {
    if (parents.length === 1 && tree === (await this.resolve(`${parents[0]}^{tree}`))) return parents[0];
    const args = ["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent])];
    return this.git(args, { input: `${message.replaceAll("\0", "").trim()}\n` });
  }

  /** Stands on `branch` with no merge or rebase in progress, and leaves the files as they are. */
  async standOn(branch: string): Promise<void> {
    for (const name of IN_PROGRESS) rmSync(join(this.gitDir, name), { recursive: true, force: true });
    await this.git(["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
    await this.git(["reset", "--quiet"]);
  }
}
