import type { Feature } from "../feature.js";

export const articles = {
  server: () => import("./server.js"),
} satisfies Feature;
