import type { CallContext } from "./context.js";
import type { NameRange, Names } from "./store/queries.js";
import type { Database, Transaction } from "./store/store.js";

export type Intent = "read" | "history" | "write" | "delete";

/** A change that has been checked and is ready to be made. */
export interface Swap {
  /** What a read will return afterwards, which may be a tidied form of what was sent. */
  content: string | undefined;
  /** Changes nothing, and gives false, if the object no longer has the content that this replaces. */
  apply(transaction: Transaction): Promise<boolean>;
}

/** One object, which need not exist. Content is `undefined` before it is created and once it is deleted. */
export interface SharedObject {
  /** The one spelling of its name, under which its history and claims are kept. */
  name: string;
  read(db: Database): Promise<string | undefined>;
  prepare(before: string | undefined, after: string | undefined): Promise<Swap>;
  /** Both sets of changes, unless they overlap. By default they are merged line by line. */
  merge?(base: string, mine: string, theirs: string): string | undefined;
}

/** The objects whose paths start with `prefix:`. The OBJECT_ rows add the compare, history and claims. */
export interface PathFamily {
  prefix: string;
  /** Its objects are not in the database, so a write is recorded before it starts. */
  reachesOutside?: boolean;
  /** Throws unless the name is valid and the caller may do this with the object. */
  open(name: string, intent: Intent, context: CallContext): Promise<SharedObject>;
  /** A page of the names that the caller may read, in order. */
  list(range: NameRange, context: CallContext): Promise<Names>;
}
