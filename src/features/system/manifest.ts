import type { Feature } from "../feature.js";

export const system = {
  server: () => import("./server.js"),
} satisfies Feature;
