import type { Feature } from "../feature.js";

export const machines = {
  server: () => import("./server.js"),
  pages: async () => (await import("./pages/routes.js")).pages,
  commands: { machine: async () => (await import("./commands.js")).addMachine },
} satisfies Feature;
