import type { Caller } from "../caller.js";

/** Whose work it is, for the queue of work off the serving thread. */
export interface Turn {
  /** No lane waits for another. A page is rendered once for all of its readers, so it is no caller's work. */
  lane: Caller["kind"] | "server" | "pages";
  /** Within a lane, parties take turns. */
  party: string;
  /** When one aborts, the work stops, whether it waits or runs. */
  signals: AbortSignal[];
}
