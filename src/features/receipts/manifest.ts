import type { Feature } from "../feature.js";

export const receipts = {
  server: () => import("./server.js"),
  commands: {
    receipt: async () => (await import("./commands/receipt.js")).addReceipt,
    audit: async () => (await import("./commands/audit.js")).addAudit,
  },
} satisfies Feature;
