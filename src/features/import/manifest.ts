import type { Feature } from "../feature.js";

export const importing = {
  server: () => import("./server.js"),
  pages: async () => (await import("./pages/routes.js")).pages,
  commands: {
    import: async () => (await import("./commands/import.js")).addImport,
    sync: async () => (await import("./commands/sync.js")).addSync,
    status: async () => (await import("./commands/status.js")).addStatus,
  },
} satisfies Feature;
