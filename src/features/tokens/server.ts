import type { Services } from "../../services.js";
import type { StartedFeature } from "../feature.js";
import { sessionCapabilities } from "./sessions.js";
import { addSessionRoutes } from "./sign-in.js";
import { tokenCapabilities } from "./tokens.js";

export function start(services: Services) {
  const { dispatcher } = services;
  const addRoutes: StartedFeature["addRoutes"] = (door, enter) => addSessionRoutes(door, enter, dispatcher);
  return {
    rows: [...tokenCapabilities(services), ...sessionCapabilities(services)],
    addRoutes,
  };
}
