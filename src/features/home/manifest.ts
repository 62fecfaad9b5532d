import type { Feature } from "../feature.js";

export const home = {
  server: () => import("./server.js"),
  pages: async () => (await import("./pages/routes.js")).pages,
} satisfies Feature;
