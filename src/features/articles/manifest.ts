import type { Feature } from "../feature.js";

export const articles = {
  server: () => import("./server.js"),
  commands: {
    "import markdown": async () => (await import("./commands/markdown.js")).addImportMarkdown,
    "export markdown": async () => (await import("./commands/markdown.js")).addExportMarkdown,
  },
  pages: async (host) => (await import("./pages/routes.js")).createPages(host),
} satisfies Feature;
