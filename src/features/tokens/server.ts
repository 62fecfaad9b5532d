import type { Services } from "../../services.js";
import type { StartedFeature } from "../feature.js";
import { ownerCapabilities } from "./rows/owner.js";
import { tokenCapabilities } from "./rows/tokens.js";
import { addSessionRoutes } from "./session-routes.js";

export function start({ store, directory, authority, dispatcher }: Services) {
  const addRoutes: StartedFeature["addRoutes"] = (door, enter) => addSessionRoutes(door, enter, dispatcher);
  return {
    rows: [...tokenCapabilities(store, () => directory.catalog.all()), ...ownerCapabilities(authority)],
    addRoutes,
  };
}
