import type { z } from "zod";
import type { Answer, Call } from "./answer.js";
import type { Caller } from "./caller.js";
import type { CallContext, CallOptions } from "./context.js";
import type { ErrorCode } from "./errors.js";
import type { Json, JsonObject } from "./json.js";
import type { Effect, Tier } from "./row.js";
import type { Transaction } from "./store/store.js";

/** What a change can add to the entry that records it. */
export type EntryLinks = { supersedes?: number };

/** A change to stored state. The dispatcher applies it in the transaction that records the call. */
export class Change<Result extends Json = Json> {
  constructor(readonly apply: (transaction: Transaction, entry: EntryLinks) => Promise<Result>) {}
}

/** Thrown by a change whose groundwork another writer has outdated. The dispatcher runs the row afresh. */
export class Overtaken extends Error {}

/** Hands the call on to another row, whose answer and receipt stand in for this one's. */
export class Forward {
  constructor(
    readonly call: Call,
    readonly changes: Partial<CallOptions>,
    readonly amend?: (answer: Answer) => Promise<Answer>,
  ) {}
}

export type Outcome = Json | Change | Forward;

/**
 * Who may call a row, beside the owner.
 * - `owner`: nobody, even with the row in scope, since it would hand a token power that it lacks.
 * - `scope`: a token whose scope reaches it. This is the default.
 * - `lease`: those, and a lease's token, which the row keeps to its own task.
 * - `session`: those, and a token that a browser is signed in with.
 * - `visitors`: those with it in scope, anyone with no credential and, if it only reads, an invitation.
 * - `unspent_tokens`: every token that has uses left. Such a call spends none, and counts against its rate.
 * - `tokens`: every token. Such a call spends no use and needs no approval.
 * - `directory_readers`: every token, and visitors if the directory is open.
 * - `anyone`: every token and every visitor.
 */
type Access =
  | "owner"
  | "scope"
  | "lease"
  | "session"
  | "visitors"
  | "unspent_tokens"
  | "tokens"
  | "directory_readers"
  | "anyone";

interface Declaration<Key extends string, Shape extends z.ZodRawShape, Returned> {
  key: Key;
  what: string;
  whenToUse: string;
  /** The heading that a person reads who calls it by opening a link. */
  whenDone?: string;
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
  /** The page that a browser is sent to when it opens the GET route, with the same parameters. */
  page?: string;
  /** Its routes take a body of up to `request_bytes`, where others take `small_request_bytes`. */
  largeBody?: boolean;
  /** Reshapes a REST body into the named arguments. */
  fromRestBody?: (body: JsonObject) => JsonObject;
  /** Reads a positional body into the named arguments, for those callers whose bodies need more than splitting. */
  readBody?: (body: string, caller: Caller) => JsonObject | undefined;
  access?: Access;
  /** Arguments and result fields that are never recorded. */
  secret?: string[];
  /** It passes `args` to the row `key`. Only that row knows which are secret, so they are left to its receipt. */
  forwards?: boolean;
  /** It only calls other rows, which are held to reading in their turn, so a caller that may only read may use it. */
  passesOnReadOnly?: "always" | "in_scripts";
  /** Its arguments define rows, so a key may have been pasted there. They are recorded only once accepted. */
  definesRows?: boolean | ((given: Json) => boolean);
  /** It acts outside the database, or calls other rows, so it is recorded before it starts. */
  reachesOutside?: boolean | ((args: z.output<z.ZodObject<Shape>>) => boolean);
  /** The error for arguments that do not fit, when `bad_arguments` is not the right one. */
  misfit?: ErrorCode;
  /** The receipt of an earlier call whose work this one takes up. */
  continues?(args: z.output<z.ZodObject<Shape>>, options: CallOptions): Promise<string | undefined>;
  run(args: z.output<z.ZodObject<Shape>>, context: CallContext): Returned;
}

export type Capability = Declaration<string, z.ZodRawShape, Outcome | Promise<Outcome>>;

/** A row's arguments as its caller gives them, and its result. */
type Signature = { args: object; result: unknown };

/** `signature` exists only for the compiler. */
export type TypedCapability<Key extends string, Types extends Signature> = Capability & {
  key: Key;
  signature?: Types;
};

type ResultOf<Returned> =
  Returned extends Change<infer Result> ? Result : Returned extends Forward ? Json : Returned;

/** Declares one of the server's own rows. Its block, schema, tool, routes, OpenAPI entry and types derive from this. */
export function capability<
  const Key extends string,
  Shape extends z.ZodRawShape,
  Returned extends Outcome | Promise<Outcome>,
>(
  declaration: Declaration<Key, Shape, Returned>,
): TypedCapability<Key, { args: z.input<z.ZodObject<Shape>>; result: ResultOf<Awaited<Returned>> }> {
  return declaration as Capability & { key: Key };
}

/** The signatures of these rows, by key. */
export type SignaturesOf<Declared> = {
  [Row in Declared as Row extends { key: infer Key extends string }
    ? string extends Key
      ? never
      : Key
    : never]: Row extends {
    signature?: infer Types;
  }
    ? Types
    : never;
};

/** The server's own rows. `features/index.ts` fills it in, so that the doors and the client are typed without knowing a feature. */
// biome-ignore lint/suspicious/noEmptyInterface: it is extended by declaration merging.
export interface Rows {}

export type RowKey = keyof Rows;
export type RowResult<Key extends RowKey> = Rows[Key]["result"];
/** Any value may also be given as text, as a form or a command line has it, and the server converts it. */
export type RowArguments<Key extends RowKey> = {
  [Name in keyof Rows[Key]["args"]]: Rows[Key]["args"][Name] | string;
};
/** The parameters that follow a key. The arguments can be left out if none is required. */
export type RowParameters<Key extends RowKey> =
  Record<string, never> extends RowArguments<Key> ? [args?: RowArguments<Key>] : [args: RowArguments<Key>];

export const comesWithEveryToken = (declared: Capability | undefined): boolean =>
  ["unspent_tokens", "tokens", "directory_readers", "anyone"].includes(declared?.access ?? "scope");

/** The name by which `fn` rows target a capability. */
export const functionName = (declared: Capability): string => declared.key.toLowerCase();
