import type { Services } from "../../services.js";
import type { StartedFeature } from "../feature.js";
import { addSessionRoutes, ownerCapabilities } from "./sessions.js";
import { tokenCapabilities } from "./tokens.js";

export function start({ ledger, directory, authority, allowances, limits, dispatcher }: Services) {
  const addRoutes: StartedFeature["addRoutes"] = (door, enter) => addSessionRoutes(door, enter, dispatcher);
  return {
    rows: [
      ...tokenCapabilities({ ledger, allowances, limits }, () => directory.catalog.all()),
      ...ownerCapabilities(authority),
    ],
    addRoutes,
  };
}
