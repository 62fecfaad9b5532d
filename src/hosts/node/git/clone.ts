import { cpSync, existsSync, lstatSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { exactBytes } from "../../../executor/exact-text.js";
import { confinedGit, type GitOptions, type GitOutcome } from "../../../executor/git.js";
import type { Sandbox } from "../../../executor/sandbox/sandbox.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { OwnerRepository } from "./owner.js";

/** The owner's settings that decide how files are read, merged and signed for. None of them is a login. */
const INHERITED = new RegExp(
  `^(?:${[
    "(?:user|author|committer)\\.(?:name|email)",
    "(?:filter|merge|diff)\\..+\\.\\w+",
    "merge\\.(?:renormalize|conflictstyle)",
    "core\\.(?:autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|longpaths)",
    "core\\.(?:excludesfile|attributesfile|hookspath|sparsecheckout|sparsecheckoutcone)",
    "extensions\\.(?:objectformat|partialclone)",
    "remote\\..+\\.(?:url|fetch|promisor|partialclonefilter)",
    "submodule\\..+\\.url",
    "lfs\\.(?:url|fetchinclude|fetchexclude)",
  ].join("|")})$`,
);

/** What the owner keeps beside the settings. git-crypt's folder holds the key of an unlocked repository. */
const COPIED = ["info/attributes", "info/exclude", "info/sparse-checkout", "git-crypt", "hooks"];
const ALTERNATES = "objects/info/alternates";

/**
 * A repository that borrows the owner's objects and shares nothing else. Others' code runs in it, so nothing in it is
 * trusted: git runs there only in a sandbox, and we follow none of its links.
 */
export class Clone {
  readonly gitDir: string;
  private borrowed?: string[];

  /** `folder` must have no link in its path. */
  constructor(
    readonly owner: OwnerRepository,
    readonly folder: string,
    private readonly sandbox: Sandbox,
  ) {
    this.gitDir = join(folder, ".git");
  }

  /** What a process needs in order to work here. */
  async access(): Promise<{ writable: string[]; readable: string[] }> {
    if (!isPlain(this.folder, "folder"))
      throw new GrammarError("unavailable", `${this.folder} is no longer a folder.`, "Try again.");
    this.borrowed ??= await this.owner.stores();
    return { writable: [this.folder], readable: this.borrowed };
  }

  async run(args: string[], options: GitOptions = {}): Promise<GitOutcome> {
    const env = { GIT_DIR: this.gitDir, GIT_WORK_TREE: this.folder, ...options.env };
    return confinedGit(await this.sandbox.forWork(await this.access()), this.folder, args, {
      ...options,
      env,
    });
  }

  async git(args: string[], options?: GitOptions): Promise<string> {
    return (await this.run(args, options)).output;
  }

  /** For a command that was given `-z`. */
  async list(args: string[], options?: GitOptions): Promise<string[]> {
    return (await this.git(args, options)).split("\0").filter(Boolean);
  }

  /** Makes the repository anew, at `commit`, and leaves the files and the index to the caller. */
  async create(commit: string): Promise<void> {
    const { owner, gitDir } = this;
    await owner.fetchFiles([commit]);
    this.makeFolder(this.folder);
    rmSync(gitDir, { recursive: true, force: true });
    for (const name of COPIED) {
      const from = [owner.gitDir, owner.commonDir].map((folder) => join(folder, name)).find(existsSync);
      const filter = (path: string) => existsSync(path) && !path.endsWith(".sample");
      if (from) cpSync(from, join(gitDir, name), { recursive: true, dereference: true, filter });
    }
    const kinds = ["refs/heads", "refs/tags", "refs/remotes"];
    const refs = await owner.git(["for-each-ref", "--format=%(objectname) %(refname)", ...kinds]);
    this.write("packed-refs", `${refs}\n`.replace(/^\w+ refs\/heads\/grammar\/task\/.*\n|^\n/gm, ""));
    this.write("HEAD", `${commit}\n`);
    this.makeFolder(join(gitDir, "refs"));
    await this.configure();
  }

  /** False once a command has removed the repository, or put another in its place. */
  get isIntact(): boolean {
    const has = (name: string, kind: "file" | "folder") => isPlain(join(this.gitDir, name), kind);
    return has("HEAD", "file") && has(ALTERNATES, "file") && has("refs", "folder");
  }

  /** Gives the repository the owner's settings, in place of any that a command has made. */
  async configure(): Promise<void> {
    const { owner } = this;
    const inherited = (await owner.settings()).filter(([name]) => INHERITED.test(name));
    const remotes = inherited.filter(([name]) => /^remote\..+\.url$/.test(name));
    const settings: [string, string][] = [
      ["core.repositoryformatversion", "1"],
      // A file that the owner never downloaded stays a pointer, as it is for the owner.
      ["lfs.skipdownloaderrors", "true"],
      ["lfs.storage", "lfs"],
      ...inherited,
      ...remotes.map(([name]): [string, string] => [name.replace(/url$/, "pushurl"), "/pushing/is/off"]),
    ];
    this.write("config", settings.map(settingText).join(""));
    this.write(ALTERNATES, `${join(owner.commonDir, "objects")}\n`);
    for (const name of ["commondir", "config.worktree", "shallow"]) this.remove(name);
    const shallow = join(owner.commonDir, "shallow");
    if (existsSync(shallow)) cpSync(shallow, join(this.gitDir, "shallow"));
  }

  /** Makes a real folder at this path within the clone, in place of any file or link on the way. */
  makeFolder(path: string): void {
    if (path.length > this.folder.length) this.makeFolder(dirname(path));
    if (isPlain(path, "folder")) return;
    rmSync(path, { force: true });
    mkdirSync(path, { recursive: true });
  }

  /** Removes a file or folder of git's. */
  remove(name: string): void {
    const path = join(this.gitDir, name);
    if (isPlain(dirname(path), "folder")) rmSync(path, { recursive: true, force: true });
  }

  private write(name: string, content: string): void {
    const path = join(this.gitDir, name);
    this.makeFolder(dirname(path));
    this.remove(name);
    writeFileSync(path, exactBytes(content), { flag: "wx" });
  }
}

/** Whether there is an ordinary file or folder at the path, with no link on the way to it. */
export function isPlain(path: string, kind: "file" | "folder"): boolean {
  try {
    const stats = lstatSync(path);
    return (kind === "file" ? stats.isFile() : stats.isDirectory()) && realpathSync(path) === path;
  } catch {
    return false;
  }
}

function settingText([name, value]: [string, string]): string {
  const quote = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const [section, ...middle] = name.split(".");
  const key = middle.pop();
  const withoutLogin = key === "url" ? value.replace(/^(https?:\/\/)[^/]*@/i, "$1") : value;
  return `[${section}${middle.length > 0 ? ` ${quote(middle.join("."))}` : ""}]\n${key} = ${quote(withoutLogin)}\n`;
}
