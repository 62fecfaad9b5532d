import type { SectionRoutes } from "../../../doors/web/screen.js";
import { deleteSecret, setSecret, vaultScreen } from "./page.js";

export const vaultRoutes: SectionRoutes = {
  section: "vault",
  screens: { "/vault": vaultScreen },
  actions: { "vault-set": setSecret, "vault-delete": deleteSecret },
};
