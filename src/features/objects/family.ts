import type { PathFamily, SharedObject, Swap } from "../../kernel/path-family.js";

interface FamilySwap extends Swap {
  /** Filled by `apply`, oldest first, with what an editor saved after the last comparison. */
  displaced?: string[];
}

export interface FamilyObject extends SharedObject {
  /** Its swap keeps the version, and takes the locks in its own order. */
  keepsVersions?: boolean;
  /** Undoes a write that a crash left half made. It is called with other writers locked out. */
  recover?(): void;
  prepare(before: string | undefined, after: string | undefined): Promise<FamilySwap>;
}

/** A family of paths, with what only files and rows need. */
export interface Family extends PathFamily {
  open(...args: Parameters<PathFamily["open"]>): Promise<FamilyObject>;
}
