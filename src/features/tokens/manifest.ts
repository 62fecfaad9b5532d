import type { Feature } from "../feature.js";

export const tokens = {
  server: () => import("./server.js"),
  commands: {
    key: async () => (await import("./commands/key.js")).addKey,
    open: async () => (await import("./commands/open.js")).addOpen,
    token: async () => (await import("./commands/token.js")).addToken,
  },
} satisfies Feature;
