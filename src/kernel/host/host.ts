import type { Json, JsonObject } from "../json.js";
import type { RunJob } from "../metering/offload.js";
import type { Executor } from "./executor.js";
import type { Markdown } from "./markdown.js";
import type { ScriptEngine } from "./scripts.js";
import type { Turn } from "./turn.js";

// What the server needs from the computer that it runs on. Each host in `src/hosts/` implements them.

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
  /** Until this resolves, the answer and all that is made of it may still be in memory. */
  callEnded?: () => Promise<void>;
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

/** Runs one read-only SELECT away from other callers. Fails with a GrammarError, or the signal's reason. */
export type RunQuery = (sql: string, signal: AbortSignal, turn: Turn) => Promise<Json[]>;

/** A converted description as JSON. Each row is a text of its own, so that the reader can pause between them. */
export type ConvertedDescription = { rows: string[]; rest: string };

/** Converts an API description away from other callers. Fails with a GrammarError, or the signal's reason. */
export type ConvertDescription = (
  description: { location: string; options: JsonObject },
  read: (url: URL, isOptional?: boolean) => Promise<Uint8Array>,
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

export interface Host {
  /** Absent unless the owner started the server with --workspace. */
  workspace?: Workspace;
  /** What starts processes beside the server. Reach it through `Executors`. */
  executor: Executor;
  sendRequest: SendRequest;
  openStream: OpenStream;
  runQuery: RunQuery;
  runJob: RunJob;
  scripts: ScriptEngine;
  markdown: Markdown;
  convertDescription: ConvertDescription;
  /** The embeddings model in this folder, which runs from its first use until `stopped`. */
  localModel(folder: string, stopped: AbortSignal): Embed;
  /** The model that `grammar embeddings install` has put here, if any. Absent on a host that can have none. */
  installedModel?(): InstalledModel | undefined;
  /** A built script, style sheet or icon of the pages, by its file name. */
  readAsset(name: string): Promise<string | undefined>;
  /** How many rows have been read so far, on a host that charges for each. */
  billedReads?(): number;
  /** Reports a fault of the server's own, which callers see only as `internal`. */
  reportFault(error: unknown): void;
}

/** The model that adds meaning to search. `model` names its stored vectors. */
export type EmbeddingSettings = RemoteModel | { model: string; folder: string };

export type InstalledModel = { model: string; folder: string; installedAt: number };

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
