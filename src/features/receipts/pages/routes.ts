import type { Pages } from "../../../doors/web/screen.js";
import { repair, replay } from "./again.js";
import { decide } from "./decision.js";
import { receiptsScreen } from "./list.js";
import { receiptScreen } from "./page.js";
import { verify } from "./verify.js";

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
