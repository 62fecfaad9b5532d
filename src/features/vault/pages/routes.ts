import { needing, type Pages } from "../../../doors/web/page.js";
import { finishLogin, finishScreen, logIn, loginScreen, logOut } from "./login.js";
import { deleteSecret, setSecret, vaultScreen } from "./secrets.js";

export const pages: Pages = {
  section: "vault",
  menuOrder: 80,
  screens: {
    "/vault": needing(["VAULT_LIST"], vaultScreen),
    "/vault/login": needing(["VAULT_LIST", "VAULT_LOGIN"], loginScreen),
    "/vault/login/finish": needing(["VAULT_LOGIN_FINISH"], finishScreen),
  },
  actions: {
    "vault-set": needing(["VAULT_SET"], setSecret),
    "vault-delete": needing(["VAULT_DELETE"], deleteSecret),
    "vault-login": needing(["VAULT_LIST", "VAULT_LOGIN", "VAULT_LOGIN_FINISH"], logIn),
    "vault-login-finish": needing(["VAULT_LOGIN_FINISH"], finishLogin),
    "vault-logout": needing(["VAULT_LOGOUT"], logOut),
  },
};
