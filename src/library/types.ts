// The library's public types. They import no inner type, which would then become public too.
import type { z } from "zod";
import type { ServerRows } from "./rows.js";

export type { ServerRows };

/** The flags of `grammar serve`, in camel case, with the same defaults. No variable is read. */
export interface ServerSettings {
  data?: string;
  port?: number;
  host?: string;
  publicUrl?: string;
  databaseUrl?: string;
  queryDatabaseUrl?: string;
  workspace?: string;
  allowExec?: boolean;
  noSandbox?: boolean;
  sandboxAllow?: string[];
  allowPrivate?: boolean | string[];
  allowHost?: string[];
  trustProxy?: string[];
  logLevel?: "off" | "error" | "warn" | "info";
  publicDirectory?: boolean;
  retainDays?: number;
  /** A row's key with any NAME=VALUE arguments, or `off`. */
  notify?: string;
  model?: string;
  modelUrl?: Record<string, string>;
  embeddings?: string;
  embeddingsModel?: string;
  embeddingsKey?: string;
  limit?: Record<string, number>;
  /** Without these, the keys are kept in the data folder. */
  ownerKey?: string;
  vaultKey?: string;
  oldVaultKey?: string;
}

export type RowShapes = Record<string, z.ZodRawShape>;

export interface ServerOptions<Shapes extends RowShapes = RowShapes> extends ServerSettings {
  /** Your own `fn` rows, by key. */
  rows?: { [Key in keyof Shapes]: FunctionRow<Shapes[Key]> };
}

export interface FunctionRow<Shape extends z.ZodRawShape = z.ZodRawShape> {
  what: string;
  whenToUse: string;
  /** In positional order. */
  args: Shape;
  /** The arguments of one call, joined by `|`. */
  example: string;
  /** Scopes and approvals go by this. */
  effect: "read" | "write" | "destructive";
  /** What a passing call returns, then any `expect` lines. */
  tests?: string[];
  ontology?: string;
  provider?: string;
  sensitive?: boolean;
  timeoutMs?: number;
  run(args: z.output<z.ZodObject<Shape>>, context: RowContext): unknown;
}

export interface RowContext {
  /** `owner`, or a token's id. */
  actor: string;
  receipt: string;
  /** Aborted when the row's time is up or the caller cancels. */
  signal: AbortSignal;
  /** Calls another row with the caller's authority, and gives its result. */
  call<Key extends keyof ServerRows>(
    key: Key,
    ...args: CallParameters<Key, []>
  ): Promise<ServerRows[Key]["result"]>;
  call<Result = unknown, Key extends string = string>(
    key: Key,
    ...args: CallParameters<Key, []>
  ): Promise<Result>;
  /** An error to throw whose words reach the caller, as no other error's do. */
  refusal(message: string, fix: string): Error;
}

export interface Server {
  url: string;
  ownerKey: string;
  /** Lets running calls finish, and closes the database. */
  close(): Promise<void>;
}

export interface Handler extends Omit<Server, "url"> {
  /** `bindings` are those of @hono/node-server, from which the caller's address is read. */
  fetch(request: Request, bindings?: object): Promise<Response>;
}

export interface ClientOptions {
  /** The default is http://127.0.0.1:8787. */
  url?: string;
  /** Give this or `ownerKey`. */
  token?: string;
  ownerKey?: string;
  /** Takes the requests in place of the network, as a `Handler` does. */
  fetch?(request: Request): Promise<Response>;
}

/** By name, or in the row's order. A `bigint` keeps its digits. */
export type Arguments = Record<string, unknown> | unknown[];

/** What follows the key. The arguments of the server's own rows are checked, and those of other rows are not. */
type CallParameters<Key extends string, Rest extends unknown[]> = [Key] extends [keyof ServerRows]
  ? Record<never, never> extends ServerRows[Key]["args"]
    ? [args?: ServerRows[Key]["args"] | unknown[], ...Partial<Rest>]
    : [args: ServerRows[Key]["args"] | unknown[], ...Rest]
  : [args?: Arguments, ...Partial<Rest>];

export interface CallOptions {
  /** JMESPath over the result. */
  select?: string;
  /** A repeat with the same key gets the first call's answer. */
  idempotencyKey?: string;
  signal?: AbortSignal;
}

export interface Answer<Result> {
  result: Result;
  receipt?: string;
  /** An `http` row's response headers, such as `link` and `location`. */
  headers?: Record<string, string>;
}

export interface Client {
  /** Calls one of the server's own rows. Rejects with a `CallError`. */
  call<Key extends keyof ServerRows>(
    key: Key,
    ...rest: CallParameters<Key, [options?: CallOptions & { select?: undefined }]>
  ): Promise<Answer<ServerRows[Key]["result"]>>;
  /** Calls any row, or selects part of a result. `Result` is your own claim, and is not checked. */
  call<Result = unknown, Key extends string = string>(
    key: Key,
    ...rest: CallParameters<Key, [options?: CallOptions]>
  ): Promise<Answer<Result>>;
  /** Reads an object, changes it and writes it back, starting again if another writer came first. */
  update(
    path: string,
    change: (content: string | undefined) => string | Promise<string>,
    options?: { attempts?: number; signal?: AbortSignal },
  ): Promise<Answer<{ current_hash: string; version: number }>>;
}

export interface CallError extends Error {
  /** Such as `bad_arguments` or `STALE`. */
  code: string;
  /** The next step. */
  fix: string;
  /** The rest of the answer, such as `ran` and `receipt`. */
  details: Record<string, unknown>;
}
