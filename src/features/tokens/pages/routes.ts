import type { SectionRoutes } from "../../../doors/web/screen.js";
import { revoke, tokensScreen } from "./list.js";
import { mint, mintScreen, previewScope } from "./mint.js";

export const tokenRoutes: SectionRoutes = {
  section: "tokens",
  screens: { "/tokens": tokensScreen, "/tokens/new": mintScreen },
  actions: { "token-mint": mint, "token-preview": previewScope, "token-revoke": revoke },
};
