import type { Pages } from "../../../doors/web/screen.js";
import { deleteObject, editScreen, newObjectScreen, saveObject } from "./editor.js";
import { changesScreen, historyScreen } from "./history.js";
import { listScreen } from "./list.js";
import { contentScreen } from "./object.js";

/** A path goes in the query, where its slashes and dots mean nothing to a browser or a proxy. */
export const pages: Pages = {
  section: "objects",
  menuOrder: 50,
  screens: {
    "/objects": listScreen,
    "/objects/new": newObjectScreen,
    "/objects/content": contentScreen,
    "/objects/edit": editScreen,
    "/objects/history": historyScreen,
    "/objects/changes": changesScreen,
  },
  actions: { "object-save": saveObject, "object-delete": deleteObject },
};
