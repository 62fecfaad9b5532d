import { needing, type Pages } from "../../../doors/web/page.js";
import { repair, replay, verify } from "./actions.js";
import { decide } from "./approval.js";
import { receiptsScreen } from "./list.js";
import { receiptScreen } from "./page.js";
import { saveScript } from "./script.js";

export const pages: Pages = {
  section: "receipts",
  menuOrder: 30,
  screens: {
    "/receipts": needing(["RECEIPT_LIST"], receiptsScreen),
    "/receipts/:id": needing(["RECEIPT_GET"], receiptScreen),
  },
  actions: {
    "receipt-replay": needing(["RECEIPT_REPLAY"], replay),
    "receipt-repair": needing([], repair),
    "receipt-verify": needing(["RECEIPT_CHECK", "RECEIPT_VERIFY"], verify),
    "script-save": saveScript,
    "receipt-decide": needing([], decide),
  },
};
