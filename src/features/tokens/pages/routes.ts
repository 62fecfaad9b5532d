import type { Pages } from "../../../doors/web/screen.js";
import { revoke, tokensScreen } from "./list.js";
import { mint, mintScreen, previewScope } from "./mint.js";

export const pages: Pages = {
  section: "tokens",
  menuOrder: 70,
  screens: { "/tokens": tokensScreen, "/tokens/new": mintScreen },
  actions: { "token-mint": mint, "token-preview": previewScope, "token-revoke": revoke },
};
