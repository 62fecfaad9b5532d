/** Something that must stay as it is: what a view shows of each file that fits a pattern, new files included. */
export type Part = {
  folder: string;
  /** A pattern, or with `exact` a path, within the folder. */
  path: string;
  exact?: boolean;
  /** A name in some ecosystem's `views`, and its arguments. By default, the whole configuration file. */
  view?: [name: string, ...args: string[]];
  /** Installing makes this file, so it counts only in a commit. */
  installed?: boolean;
  /** It acts while dependencies are installed, so it is protected when only the setup command reaches it too. */
  atInstall?: boolean;
};

/** By each part's name in a refusal, its file's path from the workspace and the hash of what it says. */
export type Readings = Record<string, { path: string; hash: string; installed?: boolean }>;

/** What decides what a task's test commands do, as it was before the work. */
export type Definition = { parts: Part[]; readings: Readings };

/** A task's commands. A test `decides` when its exit status is all that is checked. */
export type TaskCommands = { setup?: string; tests: { command: string; decides: boolean }[] };

/** Finds what defines commands in one folder. It works where the files are, and gives only their names and hashes. */
export interface Tracer {
  trace(commands: TaskCommands): Promise<Definition>;
  read(parts: Part[]): Promise<Readings>;
}
