import { objectOr } from "../../../kernel/json.js";
import type { ReceiptSummary, ReceiptView } from "../../../kernel/ledger/receipts.js";

/** A call may be refused before its row is known. */
export const keyOf = ({ key }: ReceiptSummary): string => key ?? "Unknown row";

export const isOpen = ({ state }: ReceiptSummary): boolean => state === "pending" || state === "running";

/** Of a script that stopped at a call which needs approval. */
export const hasPaused = ({ state, result }: ReceiptView): boolean =>
  state !== "ok" && objectOr(result).script_receipt !== undefined;
