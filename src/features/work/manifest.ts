import type { Feature } from "../feature.js";

export const work = {
  server: () => import("./server.js"),
  commands: {
    work: async () => (await import("./commands/work.js")).addWork,
  },
} satisfies Feature;
