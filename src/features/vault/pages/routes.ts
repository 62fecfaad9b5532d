import type { Pages } from "../../../doors/web/screen.js";
import { deleteSecret, setSecret, vaultScreen } from "./page.js";

export const pages: Pages = {
  section: "vault",
  menuOrder: 80,
  screens: { "/vault": vaultScreen },
  actions: { "vault-set": setSecret, "vault-delete": deleteSecret },
};
