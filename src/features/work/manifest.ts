import type { Feature } from "../feature.js";

export const work = {
  server: () => import("./server.js"),
  pages: async () => (await import("./pages/routes.js")).pages,
  commands: {
    work: async () => (await import("./commands/work.js")).addWork,
  },
} satisfies Feature;
