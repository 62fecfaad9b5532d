import type { Feature } from "../feature.js";

/** MCP clients log in to this server by OAuth. The vault has the other direction: this server's logins to upstreams. */
export const grants = {
  server: () => import("./server.js"),
  pages: async () => (await import("./pages/consent.js")).pages,
} satisfies Feature;
