import type { Feature } from "../feature.js";

export const tokens = {
  server: () => import("./server.js"),
  pages: async () => (await import("./pages/routes.js")).pages,
  commands: {
    key: async () => (await import("./commands/owner.js")).addKey,
    open: async () => (await import("./commands/sign-in.js")).addOpen,
    token: async () => (await import("./commands/token.js")).addToken,
  },
} satisfies Feature;
