import type { RowResult } from "../../../kernel/capability.js";
import type { ReceiptSummary } from "../../../kernel/ledger/receipt-view.js";

/** The row that a receipt names, as it is now. */
export type CurrentRow = RowResult<"DIR_GET">;

/** A call may be refused before its row is known. */
export const keyOf = ({ key }: ReceiptSummary): string => key ?? "Unknown row";

export const isOpen = ({ state }: ReceiptSummary): boolean => state === "pending" || state === "running";
