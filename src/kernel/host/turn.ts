import type { Caller } from "../caller.js";

/** Whose work it is, for the queue of work off the serving thread. */
export interface Turn {
  /** No lane waits for another. Work that many callers share, such as a page's rendering, is the server's. */
  lane: Caller["kind"] | "server";
  /** Within a lane, parties take turns. */
  party: string;
  /** When one aborts, the work stops, whether it waits or runs. */
  signals: AbortSignal[];
}
