import { needing, type Pages } from "../../../doors/web/page.js";
import { Scope } from "../../../kernel/authority/scope.js";
import type { RowKey } from "../../../kernel/capability.js";
import { edit } from "./edit.js";
import { tokensScreen, usageScreen } from "./list.js";
import { mint, mintScreen, previewScope } from "./mint.js";
import { invite, inviteScreen, makeLink, selfScreen, signOutEverywhere } from "./people.js";
import { revoke, tokenScreen } from "./token.js";

/** With the least of the presets, there is one to offer. */
const INVITING = ["TOKEN_MINT", "SESSION_LINK", ...new Scope("viewer").named] as RowKey[];

export const pages: Pages = {
  section: "tokens",
  menuOrder: 70,
  screens: {
    "/tokens": needing(["TOKEN_LIST"], tokensScreen),
    "/tokens/new": needing(["TOKEN_MINT"], mintScreen),
    "/tokens/invite": needing(INVITING, inviteScreen),
    "/tokens/usage": needing(["AUDIT_STATS"], usageScreen),
    "/tokens/self": needing(["TOKEN_SELF"], selfScreen),
    "/tokens/:id": needing(["TOKEN_LIST"], tokenScreen),
  },
  actions: {
    "token-mint": needing(["TOKEN_MINT"], mint),
    "token-edit": needing(["TOKEN_LIST", "TOKEN_UPDATE"], edit),
    "token-preview": needing(["TOKEN_PREVIEW"], previewScope),
    "token-invite": needing(INVITING, invite),
    "token-link": needing(["SESSION_LINK"], makeLink),
    "token-sign-out": needing(["SESSION_REVOKE"], signOutEverywhere),
    "token-revoke": needing(["TOKEN_LIST", "TOKEN_REVOKE"], revoke),
  },
};
