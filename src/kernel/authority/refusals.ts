import { GrammarError } from "../errors.js";

const WHERE_CREDENTIALS_GO =
  "Send the owner key in the x-terminal-key header (`grammar key` prints it), or a token as Authorization: Bearer.";

export const unauthorized = (message: string, fix = WHERE_CREDENTIALS_GO): GrammarError =>
  new GrammarError("unauthorized", message, fix);

export const noCredential = (): GrammarError => unauthorized("This needs a credential.");

export const spentLink = (): GrammarError =>
  unauthorized(
    "This sign-in link has been used, or has expired.",
    "Ask whoever sent it for a new one. The owner gets one from `grammar open`.",
  );

export const cannotSignItselfIn = (): GrammarError =>
  new GrammarError(
    "scope_mismatch",
    "A token with a limit on its calls cannot sign a browser in by itself.",
    "Ask the owner for a sign-in link.",
  );

export const staleAccess = (): GrammarError =>
  new GrammarError("token_expired", "The access token has expired.", "Refresh it, or log in again.");

export const otherAudience = (audience: string): GrammarError =>
  unauthorized(
    `The access token works only at ${audience}.`,
    "Use that address, or log in again at this one.",
  );

export const unfitForUrl = (reason: string): GrammarError =>
  new GrammarError(
    "scope_mismatch",
    `This token cannot be used in a URL: ${reason}.`,
    "Send it as Authorization: Bearer, or mint one with a ttl of at most 3600, scoped by row:, rows: or pfx: to nothing sensitive.",
  );

export const rateLimited = (message: string, seconds: number): GrammarError =>
  new GrammarError("rate_limited", message, `Wait ${seconds} seconds, then try again.`, {
    retry_after: seconds,
  });
