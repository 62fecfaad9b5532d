import type { Feature } from "../feature.js";

export const home = {
  server: () => import("./server.js"),
  commands: { notify: async () => (await import("./notices/command.js")).addNotify },
  pages: async () => (await import("./pages/routes.js")).pages,
} satisfies Feature;
