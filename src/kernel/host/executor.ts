import type { RowSandbox } from "../syntax/row-sandbox.js";
import type { Tracer } from "./tracer.js";

/** What one computer can do for the server: its own, or a machine that has joined it. */
export interface Executor {
  /** The joined machine's name. Absent for the server's own computer. */
  machine?: string;
  /** On a host where no flag would bring processes or files: why not, and what to do. */
  insteadOfFlags?: string;
  /** It serves one command of the command line, which found no server running. */
  isCommand?: boolean;
  startUpstream: StartUpstream;
  /** Absent unless it was started with --allow-exec. */
  runProcess?: RunProcess;
  sandboxStatus(): Promise<SandboxStatus>;
  /** Absent without a workspace. It may turn out to be in no repository. */
  repository?: Repository;
  /** The hash of each workspace file at or under these paths. Absent when there is no workspace. */
  fingerprint?(paths: string[]): Promise<Record<string, string>>;
  /** Of the folder in which commands run. Absent when none may. */
  tracer?: Tracer;
  /** Absent without a workspace. */
  locateWorkspace?(): Promise<WorkspaceLocation>;
}

export interface Executors {
  /** That machine's, or with no name the server's own. One that is away fails at once: `unavailable`, `ran: false`. */
  on(machine?: string | null): Promise<Executor>;
  /** Every machine that the owner has added, connected or not. */
  names(): Promise<string[]>;
}

export interface UpstreamCommand {
  argv: string[];
  /** Added to a scrubbed environment. */
  env: Record<string, string>;
  cwd?: string;
  /** The name of the folder that is made for it, and is its working folder unless `cwd` says otherwise. */
  ownFolder: string;
  sandbox?: RowSandbox;
}

/** A running MCP server. */
export interface UpstreamProcess {
  write(text: string): void;
  output: AsyncIterable<Uint8Array>;
  /** The end of its standard error. */
  errorOutput(): string;
  /** How it ended, as in "exited with code 1". Fails with a GrammarError if it is on a machine whose link is lost. */
  exited: Promise<string>;
  /** Ends its whole process tree. */
  end(): Promise<void>;
}

export type StartUpstream = (command: UpstreamCommand) => Promise<UpstreamProcess>;

export interface ProcessRequest {
  /** A program and its arguments, or one command line for the platform's shell. */
  command: { argv: string[] } | { shell: string };
  /** Added to a scrubbed environment. */
  env?: Record<string, string>;
  /** By default, the workspace. */
  cwd?: string;
  /** It tests a worker's code, and so is confined as a worker is. */
  isTest?: boolean;
  sandbox?: RowSandbox;
  /** A joined machine ends it after so long, by its own clock. */
  machineTimeoutMs?: number;
  /** Aborting it ends the whole process tree. */
  signal: AbortSignal;
}

export interface ProcessOutcome {
  exitCode: number;
  stdout: Uint8Array;
  stderr: Uint8Array;
}

/** Runs a process in the workspace. Fails with a GrammarError, or the signal's reason. */
export type RunProcess = (request: ProcessRequest) => Promise<ProcessOutcome>;

export type SandboxStatus = {
  /** With `unavailable`, processes are refused. */
  state: "on" | "off" | "unavailable";
  summary: string;
  fix: string | null;
  /** The paths that hold the server's keys and data. */
  hidden: string[];
  allowed: string[];
};

/** Another computer may have the same path. `id` tells its folder from this one. */
export type WorkspaceLocation = { path: string; id: string };

export type ChangeSize = { files: number; insertions: number; deletions: number };

/** Where the workspace lies in its repository. `folder` is "" or ends with a slash. */
export type RepositoryPlace = { repository: string; folder: string };

export type Merged =
  | { conflicts: string[] }
  /** Each way in which it points outside the repository, or at something that the owner does not have. */
  | { unsafe: string[] }
  | {
      commit: string;
      size: ChangeSize;
      /** The files within the workspace that it changes or deletes, by their names there. */
      altered: string[];
    };

/** A clean copy of one commit, apart from the user's own checkout and from every worker's. */
export interface Checkout {
  /** The `cwd` for commands in it: the workspace's place there, or on a joined machine a handle. */
  folder: string;
  tracer: Tracer;
  fingerprint(paths: string[]): Promise<Record<string, string>>;
  /** Brings in a commit's changes as one new commit, which the repository then has too. With none, it stays where it was. */
  merge(commit: string, message: string): Promise<Merged>;
  /** Puts these paths of the workspace back as they were before the merge. */
  restore(paths: string[]): Promise<void>;
  /** Fails if it was lost with its machine's link, since what ran in it then proves nothing. */
  remove(): Promise<void>;
}

/** The git repository that holds the workspace. Each step fails with a GrammarError. */
export interface Repository {
  place(): Promise<RepositoryPlace>;
  /** Makes the branch from HEAD if it is missing, and brings in the owner's newer commits. `notice` says why it could not. */
  openBranch(branch: string, signal: AbortSignal): Promise<{ tip: string; notice?: string }>;
  /** Refuses a branch that has lost a landing, or is checked out, since moving it would change that checkout. */
  requireTip(branch: string): Promise<string>;
  tip(branch: string): Promise<string | undefined>;
  /** Whether it has the commit, which it takes from the clone of the task's worker if need be. */
  obtain(commit: string, task: string): Promise<boolean>;
  isOnBranch(commit: string, branch: string): Promise<boolean>;
  checkOut(commit: string): Promise<Checkout>;
  /** Gives false, and changes nothing, unless the branch is at `from`. */
  advance(branch: string, from: string, to: string): Promise<boolean>;
}
