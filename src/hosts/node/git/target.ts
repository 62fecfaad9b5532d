import { git } from "../../../executor/git.js";
import type { Sandbox } from "../../../executor/sandbox/sandbox.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import type { OwnerRepository } from "./owner.js";
import { TemporaryClone } from "./temporary-clone.js";

const MOST_LISTED = 10;

export const listed = (names: string[]): string =>
  names.slice(0, MOST_LISTED).join(", ") +
  (names.length > MOST_LISTED ? ` and ${names.length - MOST_LISTED} more` : "");

/** A branch that work lands on. */
export class TargetBranch {
  private readonly ref: string;
  /** Holds the latest landing, so that git keeps it and its loss shows. */
  private readonly landedRef: string;
  /** The last merge that conflicted, which need not be tried for every lease. */
  private stuck?: { commits: string; notice: string };

  private constructor(
    private readonly owner: OwnerRepository,
    private readonly sandbox: Sandbox,
    readonly name: string,
  ) {
    this.ref = `refs/heads/${name}`;
    this.landedRef = `refs/grammar/landed/${encodeURIComponent(name)}`;
  }

  static async named(owner: OwnerRepository, sandbox: Sandbox, name: string): Promise<TargetBranch> {
    const { code } = await git(owner.path, ["check-ref-format", `refs/heads/${name}`], { allow: [1] });
    if (code !== 0 || /^(?:-|HEAD$|refs\/)/.test(name))
      throw new GrammarError(
        "invalid",
        `${quoted(name)} is not a branch's name.`,
        "Write it like grammar/accepted.",
      );
    return new TargetBranch(owner, sandbox, name);
  }

  /** Makes the branch if it is missing, and brings in the owner's newer commits. */
  async open(): Promise<{ tip: string; notice?: string }> {
    const { owner, name } = this;
    const isNew = !(await owner.tip(name));
    const tip = await this.findOrMake();
    const notice = await this.catchUp(tip, await this.followed(isNew || name.startsWith("grammar/")));
    return { tip: await this.requireTip(), notice };
  }

  async requireTip(): Promise<string> {
    // A landing moves the branch first, so this must be read first.
    const landed = await this.owner.resolve(this.landedRef);
    const tip = await this.findOrMake();
    await this.requireWorkOf(landed, tip, "moved");
    return tip;
  }

  async advance(from: string, to: string): Promise<boolean> {
    await this.refuseIfCheckedOut();
    if (!(await this.swap(from, to))) return false;
    if (to !== from) await this.owner.git(["update-ref", this.landedRef, to]);
    return true;
  }

  private async findOrMake(): Promise<string> {
    const { owner, name } = this;
    const present = await owner.tip(name);
    if (present) return this.refuseIfCheckedOut().then(() => present);
    const head = await owner.resolve("HEAD");
    if (!head)
      throw new GrammarError(
        "invalid",
        "The repository has no commit to start from.",
        "Make a first commit.",
      );
    // Checked first, since a branch that was made anew would look as if it had been moved.
    await this.requireWorkOf(await owner.resolve(this.landedRef), head, "deleted");
    await this.swap("", head);
    return (await owner.tip(name)) ?? head;
  }

  /** The local branch that is its upstream. It is stored, so that a branch which the owner only visits stays out. */
  private async followed(mayChoose: boolean): Promise<string | undefined> {
    const { owner } = this;
    const local = (ref: string) => /^refs\/heads\/(.+)/.exec(ref)?.[1];
    const upstream = await owner.git(["for-each-ref", "--format=%(upstream)", this.ref]);
    if (upstream && (await owner.resolve(upstream))) return local(upstream);
    const current = local(await owner.git(["symbolic-ref", "--quiet", "HEAD"], { allow: [1] }));
    if (!mayChoose || !current || !(await owner.tip(current))) return undefined;
    await owner.git(["branch", "--quiet", `--set-upstream-to=refs/heads/${current}`, this.name]);
    return current;
  }

  /** Gives the reason, if the branch still lacks commits that the owner has. */
  private async catchUp(tip: string, followed: string | undefined): Promise<string | undefined> {
    const { owner, name } = this;
    const theirs = followed && (await owner.tip(followed));
    if (theirs && !(await owner.contains(tip, theirs))) {
      const commits = `${tip} ${theirs}`;
      if (this.stuck?.commits === commits) return this.stuck.notice;
      const merged = (await owner.contains(theirs, tip)) ? theirs : await this.merge(tip, theirs, followed);
      if (typeof merged !== "string") {
        const notice = `${name} cannot catch up with ${followed}, so tasks start from older code. They conflict in ${listed(merged)}. Merge ${name} into ${followed}, and it will.`;
        this.stuck = { commits, notice };
        return notice;
      }
      await this.swap(tip, merged);
    }
    const head = await owner.resolve("HEAD");
    if (!head || head === theirs || (await owner.contains(this.ref, head))) return undefined;
    return `${name} lacks commits that you have checked out, since it follows ${followed ?? "no local branch"}. To follow another, run \`git branch --set-upstream-to=BRANCH ${name}\`.`;
  }

  /** Gives the merge commit, or the paths that conflict. */
  private async merge(tip: string, theirs: string, followed: string): Promise<string | string[]> {
    const clone = await TemporaryClone.open(this.owner, this.sandbox, tip);
    try {
      const merged = await clone.merge(theirs);
      if ("conflicts" in merged) return merged.conflicts;
      return await clone.commit(merged.tree, `Merge ${followed} into ${this.name}\n`, { parent: theirs });
    } finally {
      await clone.discard();
    }
  }

  /** A landing that was squashed or rebased is not lost: merging it again would change nothing. */
  private async requireWorkOf(
    landed: string | undefined,
    tip: string,
    how: "moved" | "deleted",
  ): Promise<void> {
    const { owner, name, landedRef } = this;
    if (!landed || (await owner.contains(tip, landed))) return;
    const clone = await TemporaryClone.open(owner, this.sandbox, tip);
    const merged = await clone.merge(landed).finally(() => clone.discard());
    if ("tree" in merged && !merged.isChanged) {
      await owner.git(["update-ref", landedRef, tip, landed], { allow: [128] });
      return;
    }
    const format = "--format=%(trailers:key=Grammar-Task,valueonly)";
    const log = await owner.git(["log", "--no-show-signature", "--reverse", format, landed, `^${tip}`, "--"]);
    const whereNow = how === "moved" ? `; it is now at ${tip.slice(0, 12)}` : "";
    throw new GrammarError(
      "invalid",
      `The branch ${name} was ${how}, and has lost the accepted work of ${listed(log.split("\n").filter(Boolean)) || "a task"}.`,
      `To put it back, run \`git branch -f ${name} ${landed.slice(0, 12)}\`${whereNow}. To go on without that work, run \`git update-ref -d ${landedRef}\`.`,
      { argument: "branch" },
    );
  }

  /** An empty `from` means that the branch must not exist. */
  private async swap(from: string, to: string): Promise<boolean> {
    try {
      await this.owner.git(["update-ref", "--no-deref", "-m", "grammar", this.ref, to, from]);
      return true;
    } catch (error) {
      if (((await this.owner.tip(this.name)) ?? "") === from) throw error;
      return false;
    }
  }

  private async refuseIfCheckedOut(): Promise<void> {
    const folder = await this.owner.checkoutOf(this.name);
    if (!folder) return;
    throw new GrammarError(
      "invalid",
      `The branch ${this.name} is checked out in ${folder}, and moving it would change that checkout.`,
      "Switch that checkout to another branch, or name another with --branch.",
      { argument: "branch" },
    );
  }
}
