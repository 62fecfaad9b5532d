import type { Feature } from "../feature.js";

export const home = {
  pages: async () => (await import("./pages/routes.js")).pages,
} satisfies Feature;
