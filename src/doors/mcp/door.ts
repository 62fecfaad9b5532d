import type { Chore } from "../../kernel/chores.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import type { Limits } from "../../kernel/limits.js";
import type { ResourceKind } from "../../kernel/resource-kind.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Upstreams } from "../../runners/mcp/upstreams.js";
import type { McpDoor } from "../http/door.js";
import type { ListChanges } from "./list-changes.js";

export interface McpDoorParts {
  directory: Directory;
  dispatcher: Dispatcher;
  limits: Limits;
  resourceKinds: ResourceKind[];
  upstreams: Pick<Upstreams, "onMayHaveChanged">;
  version: string;
}

export interface McpEndpoint {
  serve: McpDoor;
  /** Ends the calls that only wait, for an answer to a question or for a change to a resource. */
  stopWaiting(): Promise<void> | void;
  changes: ListChanges;
}

interface LazyMcpDoor extends Omit<McpEndpoint, "changes"> {
  chore: Chore;
  /** Ends the streams on which clients wait for notices. Stop the chore first. */
  close(): Promise<void>;
}

/** The catalog is polled, since that also finds what other processes wrote. A burst of writes gives one notice. */
const POLL_MS = 500;

/** The SDK is slow to load, so it waits for the first MCP request. */
export function createMcpDoor(parts: McpDoorParts): LazyMcpDoor {
  let loading: Promise<McpEndpoint> | undefined;
  let changes: ListChanges | undefined;
  return {
    async serve(request, readBody, callOptions) {
      loading ??= import("./endpoint.js").then(({ createEndpoint }) => createEndpoint(parts));
      const endpoint = await loading;
      changes = endpoint.changes;
      return endpoint.serve(request, readBody, callOptions);
    },
    chore: {
      everyMs: POLL_MS,
      run: async () => changes?.poll(),
      keepsAwake: () => changes?.isWatched === true,
    },
    stopWaiting: async () => (await loading)?.stopWaiting(),
    close: async () => (await loading)?.changes.close(),
  };
}
