import type { Feature } from "../feature.js";

export const scripts = {
  server: () => import("./server.js"),
} satisfies Feature;
