/** A source lists at most so many things, the newest first. */
export const MOST_WAITING = 200;

/** One kind of thing that waits for the owner's decision. */
export interface WaitingSource {
  /** In the plural, such as `calls`. */
  kind: string;
  /** The console's list of them, as a path under /console. */
  path: string;
  /** After a burst, the owner is told of this kind at most once in so long. */
  noticeSeconds: number;
  list(): Promise<Waiting[]>;
}

export interface Waiting {
  /** Stays the same for as long as it waits. */
  id: string;
  /** A sentence for the owner. It leaves the server, so it holds names and keys, and never a caller's own text. */
  text: string;
  path: string;
}
