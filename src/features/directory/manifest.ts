import type { Feature } from "../feature.js";

export const directory = {
  server: () => import("./server.js"),
  pages: async () => (await import("./pages/routes.js")).pages,
  commands: {
    search: async () => (await import("./commands/search.js")).addSearch,
    show: async () => (await import("./commands/show.js")).addShow,
    call: async () => (await import("./commands/call.js")).addCall,
    ask: async () => (await import("./commands/call.js")).addAsk,
    test: async () => (await import("./commands/test.js")).addTest,
    edit: async () => (await import("./commands/edit.js")).addEdit,
    export: async () => (await import("./commands/export.js")).addExport,
  },
} satisfies Feature;
