import type { Caller } from "../caller.js";
import { GrammarError } from "../errors.js";
import type { RowFacts } from "../row.js";

/** Enough to find rows, call them, wait for held calls and read long results. Tokens and other receipts are not among them. */
const ALWAYS = new Set([
  "DIR_SEARCH",
  "DIR_GET",
  "DIR_LIST",
  "GRAMMAR",
  "DISPATCH",
  "DISPATCH_READ",
  "RECEIPT_READ",
  "RECEIPT_WAIT",
]);
/** These act with the caller's whole identity, so a broad term must not bring them in. */
const IDENTITY_ROWS = /^(?:TOKEN|RECEIPT|SESSION)_/;

/** The same caller, held to the rows that `reaches` also allows. */
export function narrowed(caller: Caller, reaches: (row: RowFacts) => boolean): Caller {
  const allows = (row: RowFacts): boolean =>
    ALWAYS.has(row.key) || (reaches(row) && !IDENTITY_ROWS.test(row.key));
  const limits: Partial<Caller> = {
    isNarrowed: true,
    sees: (row) => allows(row) && caller.sees(row),
    mayCall: (row) => allows(row) && caller.mayCall(row),
    mayCallUnasked: (row) => allows(row) && caller.mayCallUnasked(row),
    admit(row, hasWaited) {
      if (!allows(row))
        throw new GrammarError(
          "scope_mismatch",
          `${row.key} is not among the rows that you may use here.`,
          "Find one that is with DIR_SEARCH, or say that it cannot be done.",
        );
      return caller.admit(row, hasWaited);
    },
    confirm: () => caller.confirm(),
  };
  // It inherits the rest, and so is still known as the token that it is.
  return Object.assign(Object.create(caller), limits);
}

/**
 * The writer of a flow, as whom its steps run for another caller. A step cannot use that caller's own account,
 * since the writer reads its receipt, and must not use another in its place.
 */
export function actingFor(writer: Caller, caller: Caller): Caller {
  const vaultNameFor = (name: string): string => {
    const [writers, callers] = [writer.vaultNameFor?.(name) ?? name, caller.vaultNameFor?.(name) ?? name];
    if (callers === name || callers === writers) return writers;
    throw new GrammarError(
      "scope_mismatch",
      `Your token has its own ${name}, which a flow that another token wrote may not use.`,
      "Call the flow's steps yourself, or ask the owner to write the flow.",
    );
  };
  return Object.assign(
    narrowed(writer, (row) => caller.mayCallUnasked(row)),
    { vaultNameFor, isDenied: (row: RowFacts) => [writer, caller].some((one) => one.isDenied?.(row)) },
  );
}
