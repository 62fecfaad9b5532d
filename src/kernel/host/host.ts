import type { Json, JsonObject } from "../json.js";
import type { RunJob } from "../metering/offload.js";
import type { RowSandbox } from "../syntax/row-sandbox.js";
import type { Markdown } from "./markdown.js";

// What the server needs from the machine that it runs on. `src/node/` implements each.

export interface OutboundRequest {
  method: string;
  url: URL;
  /** Names in lower case. */
  headers: Record<string, string>;
  body?: Uint8Array | string;
  signal: AbortSignal;
  /** A caller chose the address, so private and link-local ones are refused unless the owner allows them. */
  callerChosen?: boolean;
  /** The request changes nothing, so it may be sent again if a reused connection turns out to be dead. */
  repeatable?: boolean;
}

export interface OutboundResponse {
  status: number;
  /** Names in lower case. */
  headers: Record<string, string>;
  /** Already decompressed. */
  body: Uint8Array;
}

/** One HTTP exchange: redirects are not followed. Fails with a GrammarError, or the signal's reason. */
export type SendRequest = (request: OutboundRequest) => Promise<OutboundResponse>;

export type StreamedResponse = Omit<OutboundResponse, "body"> & { body: AsyncIterable<Uint8Array> };

/** As `SendRequest`, for an answer that is read as it comes. The body must be read to its end, or left by `return`. */
export type OpenStream = (request: OutboundRequest) => Promise<StreamedResponse>;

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
  /** How it ended, as in "exited with code 1". */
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

/** Runs one read-only SELECT away from other callers. Fails with a GrammarError, or the signal's reason. */
export type RunQuery = (sql: string, signal: AbortSignal) => Promise<Json[]>;

/** A converted description as JSON. Each row is a text of its own, so that the reader can pause between them. */
export type ConvertedDescription = { rows: string[]; rest: string };

/** Converts an API description away from other callers. Fails with a GrammarError, or the signal's reason. */
export type ConvertDescription = (
  description: { location: string; options: JsonObject },
  read: (url: URL) => Promise<Uint8Array>,
  signal: AbortSignal,
) => Promise<ConvertedDescription>;

export type Displaced = { content: string; discard(): void };

/**
 * The text files under --workspace, by names with forward slashes. Each step fails with a GrammarError.
 * All but `list` are synchronous, so that they can be part of a transaction.
 */
export interface Workspace {
  /** The name with every link followed. Throws if it is out of reach. */
  realName(name: string): string;
  read(name: string): string | undefined;
  /**
   * Gives false, and changes nothing, unless the file holds `before`. `undefined` is no file. Otherwise it gives what
   * an editor saved after that comparison, which stays on disk until it is discarded.
   */
  replace(name: string, before: string | undefined, after: string | undefined): Displaced[] | false;
  /** Puts back a file that a crash left set aside. No `replace` of it may be under way. */
  recover(name: string): void;
  list(start: string, signal: AbortSignal): Promise<string[]>;
}

/** A folder of a project, to be read only. Paths are from its top, with forward slashes. */
export interface FileTree {
  /** The workspace's place in it. */
  workspace: string;
  /** A file's text. A large one reads as binary: a NUL and its hash. A link that leads outside is not followed. */
  read(path: string): Promise<string | undefined>;
  /** A link counts as no folder. */
  list(folder: string): Promise<{ name: string; isFolder: boolean }[]>;
}

export interface Host {
  /** Absent unless the owner started the server with --workspace. */
  workspace?: Workspace;
  /** Absent without a workspace. It may turn out to be in no repository. */
  repository?: Repository;
  sendRequest: SendRequest;
  openStream: OpenStream;
  startUpstream: StartUpstream;
  /** Absent unless the owner started the server with --allow-exec. */
  runProcess?: RunProcess;
  sandboxStatus(): Promise<SandboxStatus>;
  runQuery: RunQuery;
  runJob: RunJob;
  markdown: Markdown;
  convertDescription: ConvertDescription;
  /** The embeddings model in this folder, started on first use. */
  localModel(folder: string): Embed;
  /** The hash of each workspace file at or under these paths. Absent when there is no workspace. */
  fingerprint?(paths: string[]): Promise<Record<string, string>>;
  /** Where commands run. Absent when none may. */
  files?: FileTree;
  /** A built script, style sheet or icon of the pages, by its file name. */
  readAsset(name: string): Promise<string | undefined>;
  /** Reports a fault of the server's own, which callers see only as `internal`. */
  reportFault(error: unknown): void;
}

/** The model that adds meaning to search. `model` names its stored vectors. */
export type EmbeddingSettings = RemoteModel | { model: string; folder: string };

/** An OpenAI-compatible base address. `key` is a vault name. */
export type RemoteModel = { model: string; url: string; key?: string };

/** Should give one list of numbers for each text, in order. Nothing has checked that it did. */
export type Embed = (texts: string[], signal: AbortSignal) => Promise<unknown[]>;

/** Where one of the server's keys is kept: a file that it can replace, or a setting that it cannot. */
export interface KeySource {
  /** The file's path, if it is one. */
  file?: string;
  /** The key in force, then the one that an unfinished rotation is leaving behind. */
  read(): [current: string, ...previous: string[]];
  /** Puts a new key in force, keeping the old one until `finishRotation`. Throws for a key that is a setting. */
  beginRotation(): void;
  /** Stops using the old key, provided that `current` is still the one in force. */
  finishRotation(current: string): void;
}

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
  /** The workspace's place in it. */
  folder: string;
  files: FileTree;
  fingerprint(paths: string[]): Promise<Record<string, string>>;
  /** Brings in a commit's changes as one new commit, which the repository then has too. With none, it stays where it was. */
  merge(commit: string, message: string): Promise<Merged>;
  /** Puts these paths of the workspace back as they were before the merge. */
  restore(paths: string[]): Promise<void>;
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
