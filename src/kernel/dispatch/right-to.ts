import { OWNER_ACTOR, outOfScope } from "../caller.js";
import type { CallContext } from "../context.js";
import { GrammarError } from "../errors.js";
import type { Directory } from "../rows/directory.js";
import { checkCallable } from "./refusals.js";

/** For a call that does what the row `key` does. That call has already spent the use and waited for any approval. */
export async function requireRightTo(
  directory: Directory,
  key: string,
  { caller, approval }: CallContext,
): Promise<void> {
  const row = await directory.require(key, caller);
  if (!caller.mayCall(row.definition)) throw outOfScope(key);
  checkCallable(row, {});
  if (!caller.mayCallUnasked(row.definition) && approval?.by !== OWNER_ACTOR) {
    throw new GrammarError(
      "scope_mismatch",
      `Your token needs approval for ${key}, and the owner has not approved this call.`,
      `Call ${key} itself.`,
    );
  }
}
