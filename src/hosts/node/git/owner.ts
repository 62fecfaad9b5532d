import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { join, resolve } from "node:path";
import { type GitOptions, git, type PlainArguments } from "../../../executor/git.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { sha256 } from "../../../kernel/hash.js";

/** A partial clone would otherwise ask its remote for each object that it is asked about. */
const OFFLINE = { GIT_NO_LAZY_FETCH: "1" };

const RECORDS = "grammar-clones";
export const WITHOUT_REFS = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];

/** What is recorded of a worker's clone while it exists. */
export type CloneRecord = Record<"taskId" | "branch" | "folder", string>;

/** The owner's repository. Its settings are trusted, and no command given here runs a filter or a hook. */
export class OwnerRepository {
  private constructor(
    readonly path: string,
    readonly gitDir: string,
    /** Holds the objects and refs. It differs from `gitDir` in a linked worktree. */
    readonly commonDir: string,
  ) {}

  static async open(path: string): Promise<OwnerRepository> {
    const { output } = await git(path, ["rev-parse", "--git-dir", "--git-common-dir"]);
    const [gitDir = "", commonDir = ""] = output.split("\n");
    return new OwnerRepository(path, resolve(path, gitDir), resolve(path, commonDir));
  }

  async git(args: PlainArguments, options?: GitOptions): Promise<string> {
    return (await git(this.path, args, options)).output;
  }

  async resolve(name: string): Promise<string | undefined> {
    const args: PlainArguments = ["rev-parse", "--quiet", "--verify", `${name}^{commit}`];
    return (await this.git(args, { allow: [1], env: OFFLINE })) || undefined;
  }

  tip(branch: string): Promise<string | undefined> {
    return this.resolve(`refs/heads/${branch}`);
  }

  /** Those of these hashes that name no object here. */
  async lacking(hashes: string[]): Promise<string[]> {
    const missing: string[] = [];
    const had = new Set(
      (await this.git(["for-each-ref", "--format=%(objectname)", "refs/heads"])).split("\n"),
    );
    for (const hash of hashes) if (!had.has(hash) && !(await this.resolve(hash))) missing.push(hash);
    return missing;
  }

  /** The variables that make commits by the owner, or by `grammar` if git does not know who that is. */
  async identity(): Promise<Record<string, string>> {
    const known = await this.git(["var", "GIT_AUTHOR_IDENT"], { allow: [128] });
    const [, name = "grammar", email = "grammar@localhost"] = /^(.*) <(.*)>/s.exec(known) ?? [];
    return {
      GIT_AUTHOR_NAME: name,
      GIT_AUTHOR_EMAIL: email,
      GIT_COMMITTER_NAME: name,
      GIT_COMMITTER_EMAIL: email,
    };
  }

  async contains(commit: string, ancestor: string): Promise<boolean> {
    return (
      (await git(this.path, ["merge-base", "--is-ancestor", ancestor, commit], { allow: [1] })).code === 0
    );
  }

  /** The folder in which the branch is checked out, or "". */
  async checkoutOf(branch: string): Promise<string> {
    return (await this.git(["for-each-ref", "--format=%(worktreepath)", `refs/heads/${branch}`])).trim();
  }

  /** Each setting that is in force here, from any file. */
  async settings(): Promise<[name: string, value: string][]> {
    return (
      (await this.git(["config", "--list", "-z"]))
        // This one is our own, given to each command.
        .replace(`core.hookspath\n${devNull}\0`, "")
        .split("\0")
        .filter(Boolean)
        .map((entry) => {
          const [name = "", ...lines] = entry.split("\n");
          return [name, lines.length > 0 ? lines.join("\n") : "true"];
        })
    );
  }

  /** In a partial clone, downloads the files of these commits. Only here does git have the owner's credentials. */
  async fetchFiles(commits: string[]): Promise<void> {
    const settings = await this.settings();
    const remote =
      settings
        .find(([name, value]) => /^remote\..+\.promisor$/.test(name) && value === "true")?.[0]
        .slice(7, -9) ?? settings.find(([name]) => name === "extensions.partialclone")?.[1];
    if (!remote) return;
    // Trees that arrive in one round name the files for the next.
    for (let asked = ""; ; ) {
      const listed = await this.git([
        "rev-list",
        "--objects",
        "--no-walk",
        "--missing=print",
        ...commits,
        "--",
      ]);
      const input = (listed.match(/(?<=^\?)\w+$/gm) ?? []).join("\n");
      if (input === asked || !input) return;
      asked = input;
      const env = { GIT_CONFIG_PARAMETERS: "'fetch.negotiationAlgorithm=noop'" };
      await this.git(["fetch", ...WITHOUT_REFS, "--filter=blob:none", "--stdin", "--", remote], {
        input,
        env,
      }).catch((error: unknown) => {
        throw new GrammarError(
          "unavailable",
          `The repository is a partial clone, and its missing files could not be fetched. ${messageOf(error)}`,
          `Check that \`git fetch ${remote}\` works there without a question, and try again.`,
        );
      });
    }
  }

  /** The folders that a clone borrows objects from. */
  async stores(): Promise<string[]> {
    const objects = join(this.commonDir, "objects");
    const file = join(objects, "info", "alternates");
    const others = existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
    return [objects, await this.lfsObjects(), ...others.map((path) => resolve(objects, path))];
  }

  /** Where git-lfs keeps its files, or would. */
  async lfsObjects(): Promise<string> {
    const storage = await this.git(["config", "lfs.storage"], { allow: [1] });
    return resolve(this.commonDir, storage || "lfs", "objects");
  }

  // Clones are recorded here, as git records worktrees, because no worker can write here and the server can read.

  clones<Saved extends CloneRecord>(): Saved[] {
    const folder = join(this.commonDir, RECORDS);
    return (existsSync(folder) ? readdirSync(folder) : [])
      .filter((name) => name.endsWith(".json"))
      .flatMap((name) => {
        try {
          return [JSON.parse(readFileSync(join(folder, name), "utf8"))];
        } catch {
          // Another run has just removed it.
          return [];
        }
      });
  }

  record(clone: CloneRecord): void {
    const file = this.fileOf(clone);
    mkdirSync(join(this.commonDir, RECORDS), { recursive: true });
    writeFileSync(`${file}.new`, JSON.stringify(clone));
    renameSync(`${file}.new`, file);
  }

  forget(clone: CloneRecord): void {
    rmSync(this.fileOf(clone), { force: true });
  }

  private fileOf({ folder }: CloneRecord): string {
    return join(this.commonDir, RECORDS, `${sha256(folder).slice(0, 16)}.json`);
  }
}
