import type { Feature } from "../feature.js";

export const importing = {
  server: () => import("./server.js"),
  commands: {
    import: async () => (await import("./commands/import.js")).addImport,
    sync: async () => (await import("./commands/sync.js")).addSync,
    status: async () => (await import("./commands/status.js")).addStatus,
  },
} satisfies Feature;
