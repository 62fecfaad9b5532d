import type { McpDoor } from "../http/door.js";
import type { McpDoorParts } from "./parts.js";

/** The SDK is slow to load, so it waits for the first MCP request. */
export function createMcpDoor(parts: McpDoorParts): McpDoor {
  let loading: Promise<McpDoor> | undefined;
  return async (request, readBody, occasion) => {
    loading ??= import("./endpoint.js").then(({ createEndpoint }) => createEndpoint(parts));
    return (await loading)(request, readBody, occasion);
  };
}
