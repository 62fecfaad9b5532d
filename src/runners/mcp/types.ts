import type { Json } from "../../kernel/json.js";

/** An upstream MCP server, as rows name it. Rows with the same `server` and `auth` share its sessions. */
export type UpstreamTarget = { provider: string; server: Json; auth: string | null };

/** What this node has seen of an upstream since it started. */
export type UpstreamHealth = {
  state: "idle" | "starting" | "running" | "failing";
  sessions: number;
  /** The protocol revision that it last spoke. */
  revision: string | null;
  /** Failures in a row. */
  failures: number;
  last_error: string | null;
  /** The end of its standard error, with secrets redacted. */
  last_output: string | null;
  retry_at: string | null;
};
