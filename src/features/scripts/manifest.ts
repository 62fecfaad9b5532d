import type { Feature } from "../feature.js";

export const scripts = {
  server: () => import("./server.js"),
  commands: { script: async () => (await import("./commands.js")).addScript },
} satisfies Feature;
