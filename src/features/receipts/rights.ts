// What a token may do with the calls of others.
import type { Token } from "../../kernel/authority/token.js";
import { tokenOf } from "../../kernel/authority/token-caller.js";
import { findToken } from "../../kernel/authority/tokens.js";
import type { Caller } from "../../kernel/caller.js";
import { stateOf } from "../../kernel/ledger/receipts.js";
import type { RowFacts } from "../../kernel/row.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { rowsReached } from "../../kernel/rows/flows.js";
import type { ReceiptRecord } from "../../kernel/store/schema.js";

/** Who called what, and how it ended, is what the audit log tells anyway. A lease reads only its own task's. */
export async function seesAllCalls(directory: Directory, caller: Caller): Promise<boolean> {
  const { definition } = await directory.require("AUDIT_LIST", caller);
  return !caller.task && caller.mayCallUnasked(definition);
}

/** The first tokens of its chain and, under a lease, of its worker's. Whoever holds one may hold all beneath it. */
const rootsOf = (token?: Token): string[] =>
  token ? [...token.chain.slice(0, 1).map(({ id }) => id), ...rootsOf(token.holder)] : [];

/**
 * Deciding must gain a token nothing. So it decides calls that it could have made by itself, or else those that a
 * `decide:` term gives it and that come from no token related to its own.
 */
export async function mayDecide(
  directory: Directory,
  caller: Caller,
  { key, actor }: ReceiptRecord,
): Promise<boolean> {
  if (caller.kind === "owner") return true;
  const [row, ...steps] = [...(await rowsReached(directory, [key ?? ""])).values()].map(
    ({ row }) => row?.definition,
  );
  const hasStep = (test: (step: RowFacts) => boolean | undefined): boolean =>
    steps.some((step) => step && test(step));
  if (!row || actor === caller.actor || hasStep((step) => caller.isDenied?.(step))) return false;
  if (caller.mayCallUnasked(row) && !hasStep((step) => caller.mustAsk?.(step))) return true;
  const token = tokenOf(caller);
  if (!token?.decides(row) || caller.isNarrowed) return false;
  const makers = rootsOf(await findToken(directory.store.db, { id: actor }));
  return !rootsOf(token).some((root) => makers.includes(root));
}

/** Whether the call waits, and for this caller. */
export async function mayApprove(
  directory: Directory,
  caller: Caller,
  receipt: ReceiptRecord,
): Promise<boolean> {
  const approve =
    stateOf(receipt) === "pending" ? await directory.catalog.find("RECEIPT_APPROVE") : undefined;
  return approve !== undefined && caller.mayCall(approve.definition) && mayDecide(directory, caller, receipt);
}
