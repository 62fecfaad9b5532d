import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { GitOptions, GitOutcome } from "../../../executor/git.js";
import { Clone, isPlain } from "../../../hosts/node/git/clone.js";
import { entriesOf, newOutwardLinks, SUBMODULE_MODE } from "../../../hosts/node/git/references.js";

const IN_PROGRESS = ["rebase-merge", "rebase-apply", "sequencer"];

/** The path in a line of `ls-files --stage` or `ls-tree`. */
export const pathOf = (entry: string): string => entry.slice(entry.indexOf("\t") + 1);

/** A worker's clone, as the command left it. */
export class Checkout extends Clone {
  /** Stands in for the user's name, if git does not know it. */
  private identity: Record<string, string> = {};

  override run(args: string[], options: GitOptions = {}): Promise<GitOutcome> {
    return super.run(args, { ...options, env: { ...this.identity, ...options.env } });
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
    const file = IN_PROGRESS.map((name) => join(this.gitDir, name, "orig-head")).find((path) =>
      isPlain(path, "file"),
    );
    return file && /^[0-9a-f]{40,64}$/m.exec(readFileSync(file, "utf8"))?.[0];
  }

  /**
   * Undoes what a killed, careless or hostile command does to git's own files. The command must have ended.
   * Gives true if the repository had to be made anew, at `commit`.
   */
  async repair(branch: string, commit: string): Promise<boolean> {
    this.identity = await this.owner.identity();
    if (this.isIntact) {
      await this.configure();
      for (const name of ["index", "HEAD", "ORIG_HEAD", "ours", "packed-refs", `refs/heads/${branch}`])
        this.remove(`${name}.lock`);
      if ((await this.run(["cat-file", "-e", commit], { allow: [1, 128] })).code === 0) return false;
    }
    await this.create(commit);
    await this.git(["update-ref", `refs/heads/${branch}`, commit]);
    await this.git(["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
    const isEmpty = readdirSync(this.folder).length === 1;
    await this.git(["reset", "--quiet", isEmpty ? "--hard" : "--mixed", "--no-recurse-submodules"]);
    return true;
  }

  /**
   * The tree of every file that is not ignored, less new links that leave the repository.
   * It is built on a copy, so the index keeps its conflicts.
   */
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
    this.remove("ours");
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
    await run(["add", "--all", "--sparse"]);
    const tree = await run(["write-tree"]);
    const links = await newOutwardLinks(this, start, tree);
    if (links.length === 0) return tree;
    // To leave out a link that replaces a file would land the file's deletion, so the server refuses that one.
    const had = new Set(await this.list(["ls-tree", "-rtz", "--name-only", start]));
    const added = links.filter((path) => !had.has(path));
    await run(["update-index", "--force-remove", "-z", "--stdin"], added.map((path) => `${path}\0`).join(""));
    return run(["write-tree"]);
  }

  /** Those that the repository had at `start`, and those that `.gitmodules` now declares. */
  private async submodules(start: string): Promise<Set<string>> {
    const had = (await entriesOf(this, start, SUBMODULE_MODE)).keys();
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

  /** If the command has gone to another branch, its commits on this one get a name that we will not move. */
  async keepIfLeft(branch: string): Promise<void> {
    const ref = `refs/heads/${branch}`;
    if ((await this.git(["symbolic-ref", "--quiet", "HEAD"], { allow: [1, 128] })) === ref) return;
    const tip = await this.resolve(ref);
    if (tip) await this.git(["update-ref", `refs/heads/left-${tip}`, tip]);
  }

  /** Puts HEAD on `branch` with no merge or rebase in progress, and leaves the files as they are. */
  async returnToBranch(branch: string): Promise<void> {
    for (const name of IN_PROGRESS) this.remove(name);
    await this.git(["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
    await this.git(["reset", "--quiet"]);
  }
}
