import { OWNER_ACTOR, outOfScope } from "../caller.js";
import type { Capability } from "../capability.js";
import type { CallContext, CallOptions } from "../context.js";
import { GrammarError } from "../errors.js";
import type { RowHashes } from "../ledger/ledger.js";
import type { Directory } from "../rows/directory.js";
import type { Row } from "../rows/row.js";

/** What can stop a call that is within its caller's scope. */
export function checkCallable(
  { definition: { key, enabled, effect }, hash }: Row,
  { readOnly, approval, approvedSteps, script }: Partial<CallOptions>,
  declared?: Capability,
): void {
  if (!enabled) {
    throw new GrammarError(
      "disabled",
      `${key} is disabled.`,
      "Find another row with DIR_SEARCH, or ask the owner to enable it.",
    );
  }
  const passesOn = declared?.passesOnReadOnly;
  const onlyHandsOn = passesOn === "always" || (passesOn === "in_scripts" && script !== undefined);
  if (readOnly && effect !== "read" && !onlyHandsOn) {
    throw new GrammarError(
      "scope_mismatch",
      `The effect of ${key} is ${effect}, and DISPATCH_READ runs only read rows, as does a script whose effect is read.`,
      script
        ? "Send the script itself with SCRIPT_RUN or DISPATCH. If it is a row whose effect is read, the owner must change that."
        : "Call it with DISPATCH.",
    );
  }
  const approved = approval ? approval.pending.row_hash : approvedSteps?.[key];
  if (approved !== undefined && approved !== hash) throw changedSinceAsked(key, hash);
}

/** The check is made before the first step runs, so that a flow is not left half done. */
export function checkSteps(steps: RowHashes, approved: RowHashes | undefined): void {
  if (!approved) {
    throw new GrammarError(
      "STALE",
      "The call began to wait before the server was upgraded, and its steps may have changed, so it did not run.",
      "Make the call afresh.",
    );
  }
  const [key, hash] = Object.entries(steps).find(([key, hash]) => approved[key] !== hash) ?? [];
  if (key && hash) throw changedSinceAsked(key, hash);
}

const changedSinceAsked = (key: string, current_hash: string): GrammarError =>
  new GrammarError(
    "STALE",
    `${key} changed while the call waited for approval, so it did not run.`,
    "Make the call afresh.",
    { current_hash },
  );

export const keyTaken = (key: string): GrammarError =>
  new GrammarError(
    "exists",
    `This needs the server's own row ${key}, and an older row of yours has that key.`,
    `Copy your row to another key, delete ${key}, and restart the server.`,
  );

export const argumentsErased = (id: string): GrammarError =>
  new GrammarError(
    "invalid",
    `The arguments of ${id} turned out to hold a secret and were erased, so it cannot run.`,
    "Deny it, and make the call yourself if it is wanted.",
  );

export const cannotBeHeld = (key: string): GrammarError =>
  new GrammarError(
    "scope_mismatch",
    `Your token needs approval for ${key}, but its arguments are secret and cannot be kept for the owner to see.`,
    "Ask the owner to make this call.",
  );

export const unexpected = (): GrammarError =>
  new GrammarError(
    "internal",
    "The server failed unexpectedly.",
    "Try again. If it fails again, tell the owner, who can read the cause in the server's log.",
  );

export const databaseDown = (): GrammarError =>
  new GrammarError(
    "unavailable",
    "The server cannot write to its database.",
    "Try again shortly; if ran is true, check first whether the call took effect. The owner can read the cause in the server's log.",
    { database_down: true },
  );

export const tooBusy = (): GrammarError =>
  new GrammarError(
    "unavailable",
    "Other writers kept changing the same thing, so nothing was changed.",
    "Send the same call again in a moment.",
  );

export const stepDenied = (key: string): GrammarError =>
  new GrammarError(
    "scope_mismatch",
    `The flow calls ${key}, which your token is denied.`,
    "Find another row with DIR_SEARCH, or say that it cannot be done.",
  );

export const lenderLacks = (key: string): GrammarError =>
  new GrammarError(
    "scope_mismatch",
    `The flow's author can no longer call ${key}, and so cannot lend it.`,
    "Ask the owner to write the flow again.",
  );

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
