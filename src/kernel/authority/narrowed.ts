import type { Admission, Caller } from "../caller.js";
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
  const isDenied = (row: RowFacts): boolean => [writer, caller].some((one) => one.isDenied?.(row));
  const acting = narrowed(writer, (row) => caller.mayCallUnasked(row));
  const shared = caller.kind === "owner" ? acting : pickingFor(acting, caller);
  return Object.assign(shared, { vaultNameFor, isDenied });
}

/**
 * Holds the rows that a token's flow picks at run time to those that do the same for anyone. Through any other, the
 * caller would have the writer's articles, tasks, rows and receipts, or would make new ones in the writer's name.
 */
function pickingFor(writer: Caller, caller: Caller): Caller {
  const allows = ({ key, type }: RowFacts): boolean =>
    type === "http" || type === "mcp" || (ALWAYS.has(key) && !IDENTITY_ROWS.test(key));
  const limits: Partial<Caller> = {
    sees: (row) => allows(row) && writer.sees(row),
    mayCall: (row) => allows(row) && writer.mayCall(row),
    mayCallUnasked: (row) => allows(row) && writer.mayCallUnasked(row),
    async admit(row, hasWaited) {
      if (!allows(row))
        throw new GrammarError(
          "scope_mismatch",
          `A flow that another token wrote may pick only http and mcp rows for you, and ${row.key} is neither.`,
          `Call ${row.key} yourself, or ask the owner to write the flow.`,
        );
      return onBothTerms(await writer.admit(row, hasWaited), await caller.admit(row, hasWaited));
    },
  };
  return Object.assign(Object.create(writer), limits);
}

function onBothTerms(...admissions: Admission[]): Admission {
  const spends = admissions.flatMap(({ spend }) => spend ?? []);
  const spend: Admission["spend"] = async (transaction) => {
    for (const each of spends) await each(transaction);
  };
  return {
    needsApproval: (row, effect) => admissions.some(({ needsApproval }) => needsApproval?.(row, effect)),
    spend: spends.length > 0 ? spend : undefined,
  };
}
