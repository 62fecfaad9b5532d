export type ChangeSize = { files: number; insertions: number; deletions: number };

/** Where the workspace lies in its repository. `folder` is "" or ends with a slash. */
export type RepositoryPlace = { repository: string; folder: string };

export type Merged =
  | { conflicts: string[] }
  | {
      commit: string;
      size: ChangeSize;
      /** The files within the workspace that it changes or deletes, by their names there. */
      altered: string[];
    };

/** A clean copy of one commit, apart from the user's own checkout and from every worker's. */
export interface Checkout {
  /** The workspace's place in it. */
  folder: string;
  fingerprint(paths: string[]): Promise<Record<string, string>>;
  /** Brings in a commit's changes as one new commit, which the repository then has too. With none, it stays where it was. */
  merge(commit: string, message: string): Promise<Merged>;
  remove(): Promise<void>;
}

/** The git repository that holds the workspace. Each step fails with a GrammarError. */
export interface Repository {
  place(): Promise<RepositoryPlace>;
  /** Makes the branch from HEAD if it is missing. Refuses one that is checked out, since moving it would change that checkout. */
  requireTip(branch: string): Promise<string>;
  tip(branch: string): Promise<string | undefined>;
  hasCommit(commit: string): Promise<boolean>;
  isOnBranch(commit: string, branch: string): Promise<boolean>;
  checkOut(commit: string): Promise<Checkout>;
  /** Gives false, and changes nothing, unless the branch is at `from`. */
  advance(branch: string, from: string, to: string): Promise<boolean>;
}
