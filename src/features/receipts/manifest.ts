import type { Feature } from "../feature.js";

export const receipts = {
  server: () => import("./server.js"),
  pages: async () => (await import("./pages/routes.js")).pages,
  commands: {
    receipt: async () => (await import("./commands/receipt.js")).addReceipt,
    audit: async () => (await import("./commands/audit.js")).addAudit,
  },
} satisfies Feature;
