import type { Services } from "../../services.js";
import type { StartedFeature } from "../feature.js";
import { consentCapabilities } from "./consent.js";
import { addEndpoints } from "./endpoints.js";
import { addMetadata } from "./metadata.js";
import { grantRenew } from "./renew.js";

export function start(services: Services) {
  const addRoutes: StartedFeature["addRoutes"] = (door, enter) => {
    addMetadata(door, enter);
    addEndpoints(door, enter, services);
  };
  return { rows: [...consentCapabilities(services), grantRenew(services)], addRoutes };
}
