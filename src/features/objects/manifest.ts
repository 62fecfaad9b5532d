import type { Feature } from "../feature.js";

export const objects = {
  server: () => import("./server.js"),
} satisfies Feature;
