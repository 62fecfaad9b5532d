import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import type { Limits } from "../../kernel/limits.js";
import type { ResourceKind } from "../../kernel/resource-kind.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Upstreams } from "../../runners/mcp/upstreams.js";
import type { McpDoor } from "../http/door.js";

export interface McpDoorParts {
  directory: Directory;
  dispatcher: Dispatcher;
  limits: Limits;
  resourceKinds: ResourceKind[];
  upstreams: Pick<Upstreams, "onMayHaveChanged">;
  version: string;
  reportFault(error: unknown): void;
}

export interface McpEndpoint {
  serve: McpDoor;
  /** Ends the calls that only wait, for an answer to a question or for a change to a resource. */
  stopWaiting(): Promise<void> | void;
  /** Ends the streams on which clients wait for notices. */
  close(): Promise<void>;
}

/** The SDK is slow to load, so it waits for the first MCP request. */
export function createMcpDoor(parts: McpDoorParts): McpEndpoint {
  let loading: Promise<McpEndpoint> | undefined;
  return {
    async serve(request, readBody, callOptions) {
      loading ??= import("./endpoint.js").then(({ createEndpoint }) => createEndpoint(parts));
      return (await loading).serve(request, readBody, callOptions);
    },
    stopWaiting: async () => (await loading)?.stopWaiting(),
    close: async () => (await loading)?.close(),
  };
}
