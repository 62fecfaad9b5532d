import { needing, type Pages } from "../../../doors/web/page.js";
import { createRow, deleteRow, editScreen, newRowScreen, saveRow } from "./editor.js";
import { historyScreen } from "./history.js";
import { changeRows, listScreen } from "./list.js";
import { missesScreen } from "./misses.js";
import { rowScreen, testRow } from "./row-page.js";
import { tryRow } from "./try.js";

export const pages: Pages = {
  section: "directory",
  menuOrder: 20,
  screens: {
    "/directory": needing(["DIR_BROWSE"], listScreen),
    "/directory/-/new": needing(["DIR_PUT"], newRowScreen),
    "/directory/-/missed": needing(["DIR_MISSES"], missesScreen),
    "/directory/:key": needing(["DIR_GET", ":key"], rowScreen),
    "/directory/:key/edit": needing(["DIR_GET", "DIR_PATCH", ":key"], editScreen),
    "/directory/:key/history": needing(["DIR_GET", "RECEIPT_LIST", "RECEIPT_READ", ":key"], historyScreen),
  },
  actions: {
    "rows-change": needing(["DIR_PATCH"], changeRows),
    "row-try": needing(["DIR_GET"], tryRow),
    "row-test": needing(["DIR_TEST"], testRow),
    "row-create": needing(["DIR_PUT"], createRow),
    "row-save": needing(["DIR_GET", "DIR_PATCH"], saveRow),
    "row-delete": needing(["DIR_DELETE"], deleteRow),
  },
};
