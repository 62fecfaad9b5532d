import { needing, type Pages } from "../../../doors/web/page.js";
import { descriptionScreen, removeDescription, syncDescription } from "./description.js";
import { importCurl, importMcp, importOpenApi, importScreen } from "./forms.js";
import { listScreen, syncAll } from "./list.js";
import {
  acceptHeld,
  confineServer,
  moveServer,
  pinServer,
  removeServer,
  serverScreen,
  syncServer,
} from "./server.js";

export const pages: Pages = {
  section: "upstreams",
  menuOrder: 25,
  screens: {
    "/import": needing(["DIR_IMPORT_OPENAPI"], importScreen),
    "/upstreams": needing(["DIR_UPSTREAMS", "DIR_ORIGINS"], listScreen),
    "/upstreams/-/description": needing(["DIR_ORIGINS"], descriptionScreen),
    "/upstreams/:name": needing(["DIR_UPSTREAMS"], serverScreen),
  },
  actions: {
    "import-openapi": needing(["DIR_IMPORT_OPENAPI"], importOpenApi),
    "import-curl": needing(["DIR_IMPORT_CURL"], importCurl),
    "import-mcp": needing(["DIR_IMPORT_MCP"], importMcp),
    "upstreams-sync": needing(["DIR_SYNC", "DIR_ORIGIN_SYNC"], syncAll),
    "upstream-sync": needing(["DIR_SYNC"], syncServer),
    "upstream-pin": needing(["DIR_SYNC"], pinServer),
    "upstream-confine": needing(["DIR_SYNC"], confineServer),
    "upstream-move": needing(["DIR_SYNC"], moveServer),
    "upstream-accept": needing(["DIR_SYNC_ACCEPT"], acceptHeld),
    "upstream-remove": needing(["DIR_UPSTREAM_DELETE"], removeServer),
    "description-sync": needing(["DIR_ORIGIN_SYNC"], syncDescription),
    "description-remove": needing(["DIR_ORIGIN_DELETE"], removeDescription),
  },
};
