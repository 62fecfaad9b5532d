import type { Pages } from "../../../doors/web/page.js";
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
    "/directory": listScreen,
    "/directory/-/new": newRowScreen,
    "/directory/-/missed": missesScreen,
    "/directory/:key": rowScreen,
    "/directory/:key/edit": editScreen,
    "/directory/:key/history": historyScreen,
  },
  actions: {
    "rows-change": changeRows,
    "row-try": tryRow,
    "row-test": testRow,
    "row-create": createRow,
    "row-save": saveRow,
    "row-delete": deleteRow,
  },
};
