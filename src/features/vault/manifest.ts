import type { Feature } from "../feature.js";

export const vault = {
  server: () => import("./server.js"),
  pages: async () => (await import("./pages/routes.js")).pages,
  commands: {
    vault: async () => (await import("./commands/vault.js")).addVault,
    login: async () => (await import("./commands/login.js")).addLogin,
    logout: async () => (await import("./commands/login.js")).addLogout,
  },
} satisfies Feature;
