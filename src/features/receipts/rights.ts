// What a token may do with the calls of others.
import type { Token } from "../../kernel/authority/token.js";
import { tokenOf } from "../../kernel/authority/token-caller.js";
import { findToken } from "../../kernel/authority/tokens.js";
import type { Caller } from "../../kernel/caller.js";
import type { RowKey } from "../../kernel/capability.js";
import { stateOf } from "../../kernel/ledger/receipts.js";
import type { RowFacts } from "../../kernel/row.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { rowsReached } from "../../kernel/rows/flows.js";
import type { ReceiptRecord } from "../../kernel/store/schema.js";
import { now } from "../../util/time.js";

/** Others' receipts say more than the audit log does, so the log alone is not enough to see them. */
export const ALL_CALLS = ["AUDIT_LIST", "AUDIT_NAMES"] satisfies RowKey[];

/** Whether it sees who called what, and how that ended. A lease reads only its own task's entries. */
export async function seesAllCalls(directory: Directory, caller: Caller): Promise<boolean> {
  if (caller.kind === "owner") return true;
  if (caller.task || ALL_CALLS.some((key) => directory.takenKeys.has(key))) return false;
  const rows = await Promise.all(ALL_CALLS.map((key) => directory.catalog.find(key)));
  return rows.every((row) => row && caller.mayCallUnasked(row.definition));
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
  const isDenied = (one: RowFacts): boolean | undefined => caller.isDenied?.(one);
  if (!row || actor === caller.actor || isDenied(row) || hasStep(isDenied)) return false;
  const token = tokenOf(caller);
  // A sensitive row that comes with a session or a lease is for its holder's own use.
  const couldMake = caller.mayCallUnasked(row) && (!row.sensitive || token?.reaches(row));
  if (couldMake && !hasStep((step) => caller.mustAsk?.(step))) return true;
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

const HELD_CALLS_SCANNED = 500;
const MOST_DECIDABLE = 80;

/** Of the latest held calls, those that wait for this caller. */
export async function decidableBy(directory: Directory, caller: Caller): Promise<string[]> {
  const held = await directory.store.db
    .selectFrom("receipts")
    .selectAll()
    .where("expires_at", ">", now())
    .orderBy("expires_at", "desc")
    .limit(HELD_CALLS_SCANNED)
    .execute();
  const ids: string[] = [];
  for (const call of held)
    if (ids.length < MOST_DECIDABLE && (await mayApprove(directory, caller, call))) ids.push(call.id);
  return ids;
}
