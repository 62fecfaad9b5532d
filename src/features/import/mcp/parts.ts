import type { Directory } from "../../../kernel/rows/directory.js";
import { DRAFT_FIELDS } from "../../../kernel/rows/draft.js";
import type { Upstreams } from "../../../runners/mcp/upstreams.js";
import type { Follower } from "./follower.js";

export interface SyncParts {
  directory: Directory;
  upstreams: Upstreams;
  follower: Follower;
}

export const upstreamName = DRAFT_FIELDS.provider
  .unwrap()
  .describe("the server's name, which is its rows' provider");
