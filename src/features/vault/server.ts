import type { Services } from "../../services.js";
import { loginCapabilities } from "./logins.js";
import { vaultCapabilities } from "./secrets.js";

export function start({ store, directory, vault, logins, signer, host }: Services) {
  return {
    rows: [
      ...vaultCapabilities(directory, vault, logins, signer),
      ...loginCapabilities(store, vault, logins, host.sendRequest),
    ],
  };
}
