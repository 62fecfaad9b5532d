import type { Feature } from "../feature.js";

export const objects = {
  server: () => import("./server.js"),
  pages: async () => (await import("./pages/routes.js")).pages,
} satisfies Feature;
