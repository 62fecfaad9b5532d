import { GrammarError } from "./errors.js";
import type { JsonObject } from "./json.js";

/** The expected hash of something that should not exist yet. */
export const NEW = "new";

/** What a `STALE` answer hands back, so that the writer can retry without reading again. */
export type Current = JsonObject & { current_hash: string; content: string };

/**
 * The compare of every compare-and-swap: throws unless the thing is as its writer last saw it.
 * Call it inside the transaction that swaps, with the thing locked.
 */
export function requireUnchanged(subject: string, expectedHash: string, current: Current | undefined): void {
  const expected = expectedHash.trim().toLowerCase();
  if (expected === (current?.current_hash ?? NEW)) return;
  if (!current) {
    throw new GrammarError(
      "not_found",
      `${subject} does not exist, or was deleted.`,
      `To create it, send the hash "${NEW}".`,
    );
  }
  if (expected === NEW) {
    throw new GrammarError(
      "exists",
      `${subject} already exists.`,
      "To replace it, read it and send its current hash.",
      {
        current_hash: current.current_hash,
      },
    );
  }
  throw new GrammarError(
    "STALE",
    `${subject} has changed since you read it.`,
    "Apply your change to the content in this answer, and send it again with current_hash.",
    current,
  );
}
