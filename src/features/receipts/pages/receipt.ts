import type { ReceiptSummary } from "../../../kernel/ledger/receipt-view.js";

/** A call may be refused before its row is known. */
export const keyOf = ({ key }: ReceiptSummary): string => key ?? "Unknown row";

export const isOpen = ({ state }: ReceiptSummary): boolean => state === "pending" || state === "running";
