import type { AuthorizationServerMetadata } from "@modelcontextprotocol/client";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { randomHex } from "../../../kernel/hash.js";
import { parseStored } from "../../../kernel/json.js";
import type { Grant } from "../../../kernel/vault/oauth/grants.js";
import { oauthLibrary } from "../../../kernel/vault/oauth/grants.js";
import { hasPassed, type ProviderSettings } from "../../../kernel/vault/oauth/login.js";
import type { Vault } from "../../../kernel/vault/vault.js";
import type { Prepared } from "./prepare.js";

const CONSENT_MS = 10 * 60_000;

/** A login that waits for the browser. The caller holds it, sealed, so any server process can finish it. */
type Ticket = {
  terms: ProviderSettings;
  hosts: string[];
  state: string;
  verifier: string;
  issuer?: string;
  sendsIssuer: boolean;
  expiresAt: number;
};

const contextOf = (name: string): string => `login ticket ${name}`;

/** Gives the page at which the owner consents, and the ticket to bring back with the browser's answer. */
export async function askConsent(vault: Vault, name: string, { terms, hosts, metadata }: Prepared) {
  const state = randomHex(16);
  const { authorizationUrl, codeVerifier } = await (await oauthLibrary()).startAuthorization(terms.tokenUrl, {
    metadata: { response_types_supported: ["code"], ...metadata } as AuthorizationServerMetadata,
    clientInformation: terms.client,
    redirectUrl: terms.request.redirect_uri ?? "",
    scope: terms.scope,
    resource: terms.resource,
    state,
  });
  const ticket: Ticket = {
    terms,
    hosts,
    state,
    verifier: codeVerifier,
    issuer: metadata.issuer,
    sendsIssuer: metadata.authorization_response_iss_parameter_supported === true,
    expiresAt: Date.now() + CONSENT_MS,
  };
  return {
    url: authorizationUrl.href,
    ticket: vault.seal(JSON.stringify(ticket), contextOf(name)),
    expires_at: new Date(ticket.expiresAt).toISOString(),
  };
}

/** Checks that the address to which the browser came back answers this ticket, and gives the grant in it. */
export function readConsent(
  vault: Vault,
  name: string,
  sealed: string,
  callback: string,
): { terms: ProviderSettings; hosts: string[]; grant: Grant } {
  const refuse = (message: string): GrammarError =>
    new GrammarError("denied", message, `Start again with: grammar login ${name}`);
  const ticket = parseStored<Ticket | null>(vault.open(sealed, contextOf(name)) ?? "null");
  if (!ticket || hasPassed(ticket.expiresAt)) throw refuse(`The ticket has expired, or is not for ${name}.`);
  const { state, iss, code, error, error_description } = Object.fromEntries(new URL(callback).searchParams);
  if (state !== ticket.state) throw refuse("The browser's answer belongs to another login.");
  if (ticket.issuer && (iss === undefined ? ticket.sendsIssuer : iss !== ticket.issuer))
    throw refuse(`The browser's answer is not from ${quoted(ticket.issuer)}, where the login began.`);
  if (error || !code) {
    const reason = [error ?? "no code", error_description].filter(Boolean).join(": ");
    throw refuse(`The provider did not allow the login: ${quoted(reason, 300)}.`);
  }
  const { terms, hosts, verifier } = ticket;
  const redirect_uri = terms.request.redirect_uri ?? "";
  return {
    terms,
    hosts,
    grant: { grant_type: "authorization_code", code, code_verifier: verifier, redirect_uri },
  };
}
