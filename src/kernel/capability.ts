import type { z } from "zod";
import type { Answer, Call } from "./answer.js";
import type { ErrorCode } from "./errors.js";
import type { Json, JsonObject } from "./json.js";
import type { Effect, Tier } from "./row.js";
import type { Trace } from "./trace.js";
import type { Transaction } from "./store/store.js";
import type { Caller } from "./caller.js";

/** Without a `progress` of its own, an update counts as one more. */
export type Progress = { progress?: number; total?: number; message?: string };

/** What a whole tree of calls has used so far. */
export type Tally = { steps: number; turns: number; tokens: number; agentsEndAt?: number };

/** How one row's call of another differs from a call at a door. No door can set these. */
export interface CallTerms {
  /** Lends this caller's authority, in place of the present caller's. */
  caller?: Caller;
  /** Admits this one call in the caller's place. Whatever the row does, it still does as the caller. */
  lender?: Caller;
  /** The caller sees only the outcome of this call, and of all beneath it. */
  isLent?: boolean;
  /** It handles a secret, so no arguments or results are recorded, here or beneath. */
  isConfidential?: boolean;
  /** Stops the call, in place of the present call's signal. */
  signal?: AbortSignal;
  task?: string;
  /** Its receipt is linked to no parent and no task. */
  unlinked?: boolean;
  timeoutMs?: number;
  /** Variables for a command. */
  env?: Record<string, string>;
  /** Where commands run, here and in all beneath it, in place of the workspace. */
  cwd?: string;
  /** The caller wrote the address beforehand, so if that is the owner, it may be a private one. */
  addressIsAuthors?: boolean;
}

export interface CallContext {
  caller: Caller;
  /** The id of this call's receipt. */
  receipt: string;
  /** Aborted, with a GrammarError as its reason, when the row's time is up or the caller cancels. */
  readonly signal: AbortSignal;
  /** Where this caller reaches the server, with no trailing slash. */
  baseUrl: string;
  /** The trace that the caller is part of, to pass on upstream. */
  readonly trace?: Trace;
  /** Calls another row as the same caller. Its receipt goes under this call's. */
  call(call: Call, terms?: CallTerms): Promise<Answer>;
  /** The terms on which this call was made. */
  terms: CallTerms;
  /** Puts this call's later entries in a task's audit trail. */
  tieToTask(task: string): void;
  /** It runs as, or beneath, a lent step, whose workings the caller may not see. */
  isLent: boolean;
  progress(update: Progress): void;
  tally: Tally;
  /** Keeps what a model used on the receipt, however the call ends. */
  recordUsage(usage: JsonObject): void;
  /** Gives the caller an upstream's response headers, beside the result or the failure. */
  noteHeaders(headers: Record<string, string>): void;
  /** The actor who approved this call, if it had to wait. */
  approvedBy?: string;
}

/** What a change can add to the entry that records it. */
export type EntryLinks = { supersedes?: number };

/** A change to stored state. The dispatcher applies it in the transaction that records the call. */
export class Change {
  constructor(readonly apply: (transaction: Transaction, entry: EntryLinks) => Promise<Json>) {}
}

/** Thrown by a change whose groundwork another writer has outdated. The dispatcher runs the row afresh. */
export class Overtaken extends Error {}

/** Hands the call on to another row, whose answer and receipt stand in for this one's. */
export class Forward {
  constructor(
    readonly call: Call,
    readonly options: {
      readOnly?: boolean;
      replayOf?: string;
      /** As whom it runs, in place of the present caller. */
      caller?: Caller;
      amend?(answer: Answer): Promise<Answer>;
    },
  ) {}
}

export type Outcome = Json | Change | Forward;

interface Declaration<Shape extends z.ZodRawShape> {
  key: string;
  what: string;
  whenToUse: string;
  /** In positional order, each with a `.describe()`. */
  args: Shape;
  /** The body of the EX tag. */
  example: string;
  /** What a passing call returns, then any `expect` lines. */
  tests: string[];
  effect: Effect;
  ontology: string;
  /** `grammar`, unless a program that embeds the server declared it. */
  provider?: string;
  tier?: Tier;
  sensitive?: boolean;
  timeoutMs?: number;
  /** REST aliases, such as `GET /api/directory/:key`. */
  routes?: string[];
  /** Reshapes a REST body into the named arguments. */
  fromRestBody?: (body: JsonObject) => JsonObject;
  /** Who reaches it beyond a scope: every token, also keyless readers of an open directory, or anyone. */
  openTo?: "tokens" | "directory_readers" | "anyone";
  /** A visitor with no credential may call it. A token still needs it in scope. */
  keyless?: boolean;
  /** It comes with a lease's token, and keeps that token to its own task. */
  withLease?: boolean;
  /** Arguments and result fields that are never recorded. */
  secret?: string[];
  /** It passes `args` to the row `key`. Only that row knows which are secret, so they are left to its receipt. */
  forwards?: boolean;
  /** Its arguments define rows, so a key may have been pasted there. They are recorded only once accepted. */
  definesRows?: boolean | ((given: Json) => boolean);
  /** It acts outside the database, or calls other rows, so it is recorded before it starts. */
  reachesOutside?: boolean | ((args: z.output<z.ZodObject<Shape>>) => boolean);
  /** The error for arguments that do not fit, when `bad_arguments` is not the right one. */
  misfit?: ErrorCode;
  run(args: z.output<z.ZodObject<Shape>>, context: CallContext): Outcome | Promise<Outcome>;
}

export type Capability = Declaration<z.ZodRawShape>;

/** Declares one of the server's own rows. Its block, schema, tool, routes and OpenAPI entry derive from this. */
export function capability<Shape extends z.ZodRawShape>(declaration: Declaration<Shape>): Capability {
  return declaration as unknown as Capability;
}

/** The name by which `fn` rows target a capability. */
export const functionName = (declared: Capability): string => declared.key.toLowerCase();
