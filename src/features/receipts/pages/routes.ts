import type { Pages } from "../../../doors/web/page.js";
import { decide, repair, replay, verify } from "./actions.js";
import { receiptsScreen } from "./list.js";
import { receiptScreen } from "./page.js";

export const pages: Pages = {
  section: "receipts",
  menuOrder: 30,
  screens: { "/receipts": receiptsScreen, "/receipts/:id": receiptScreen },
  actions: {
    "receipt-replay": replay,
    "receipt-repair": repair,
    "receipt-verify": verify,
    "receipt-decide": decide,
  },
};
