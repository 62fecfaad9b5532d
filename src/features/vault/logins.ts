import { z } from "zod";
import { errorOf } from "../../kernel/answer.js";
import { Change, capability } from "../../kernel/capability.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { randomHex } from "../../kernel/hash.js";
import type { SendRequest } from "../../kernel/host/host.js";
import { expectedDependents } from "../../kernel/rows/dependents.js";
import type { Store } from "../../kernel/store/store.js";
import {
  encodedForBasic,
  fetchThrough,
  type Grant,
  REQUEST_MS,
  requestTokens,
} from "../../kernel/vault/oauth/grants.js";
import { canRefresh, type Login, type ProviderSettings } from "../../kernel/vault/oauth/login.js";
import type { Logins } from "../../kernel/vault/oauth/logins.js";
import type { Vault } from "../../kernel/vault/vault.js";
import { isUrl } from "../../util/url.js";
import { askConsent, readConsent } from "./oauth/consent.js";
import { resourcesOfRows } from "./oauth/discovery.js";
import { asProviderFault, prepareLogin } from "./oauth/prepare.js";
import { requireNotSecret, vaultName } from "./secrets.js";

type LoggedIn = { name: string; hosts: string[]; logged_in: true; scope: string | null; refreshes: boolean };

const text = z.string().trim().min(1).max(8192);
const address = text.refine((value) => isUrl(value), "write a whole address, with https://");

const LOGIN_ROW = {
  effect: "write",
  ontology: "secrets",
  tier: "deep",
  sensitive: true,
  reachesOutside: true,
  timeoutMs: 60_000,
} as const;

export function loginCapabilities(store: Store, vault: Vault, logins: Logins, send: SendRequest) {
  async function logIn(
    name: string,
    terms: ProviderSettings,
    hosts: string[],
    grant: Grant,
  ): Promise<Change<LoggedIn>> {
    const login = {
      ...terms,
      hosts,
      id: randomHex(8),
      tokens: await requestTokens(send, name, terms, grant),
    };
    return new Change<LoggedIn>(async ({ db }) => {
      await logins.put(db, name, login);
      await requireNotSecret(db, name);
      return { name, hosts, logged_in: true, scope: terms.scope ?? null, refreshes: canRefresh(login) };
    });
  }

  return [
    /**
     * @reference row VAULT_LOGIN
     * Only the owner may log in. A browser login answers with a `url` and a `ticket`. No secret, ticket or code is
     * recorded. The console's redirect address is `/console/vault/login/finish`.
     *
     * Discovery reads the resource's metadata (RFC 9728), then that of its first authorization server (RFC 8414 or
     * OpenID), or else of its own origin. An MCP server that publishes nothing is taken to have `/token`, which serves
     * only for `client_credentials`. Requests use PKCE, `state`, `iss` and resource indicators (RFC 8707). Endpoints
     * must be HTTPS or loopback. A discovered host must be public, unless it and the resource are on loopback:
     * otherwise give `issuer` or `--allow-private`. With a client secret give `issuer`, or the resource decides where
     * the secret goes.
     *
     * With `issuer`, the resource's indicator and scopes are used if its metadata lists that issuer, and the login is
     * for that resource alone. Otherwise, or with `token_url` alone, give `resource` and `scope` if the provider needs
     * them.
     *
     * A token is refreshed in its last minute, or the last quarter of a shorter life. After a 401 it is refreshed and
     * the request is sent once more, unless that is an agent row's request or a write that was redirected. All nodes
     * share one refresh, so a rotating refresh token is used once. If the provider is down or takes over 20 seconds,
     * the old token serves while it lasts. If it refuses, calls fail with `unavailable` until you log in again. New
     * tokens that the database cannot take are kept in memory until it can. If a node dies before it has stored them,
     * the old refresh token is sent again, after a restart or within 30 seconds, and if the provider refuses that you
     * must log in again.
     *
     * Not supported: asking for more scope after a 403, the device grant, DPoP, signed client assertions, client ID
     * metadata documents, and token answers that are not JSON.
     */
    capability({
      ...LOGIN_ROW,
      key: "VAULT_LOGIN",
      what: "Log in to an upstream by OAuth, or give the page at which the owner consents.",
      whenToUse: "rows with auth oauth:NAME have no login, or it has ended.",
      args: {
        name: vaultName,
        resource: address
          .optional()
          .describe("the server to log in to; by default, that of the login's rows"),
        redirect_uri: address.optional().describe("where the browser comes back to"),
        issuer: address
          .optional()
          .describe("the authorization server, in place of the one that is discovered"),
        authorization_url: address.optional().describe("the consent page of a provider with no metadata"),
        token_url: address.optional().describe("the token endpoint of a provider with no metadata"),
        client_id: text.optional().describe("a registered client; with none, one is registered"),
        client_secret: text.optional().describe("that client's secret"),
        client_auth: z
          .enum(["basic", "post"])
          .optional()
          .describe("whether the secret goes in a header or the body"),
        client_credentials: z.boolean().optional().describe("log in as the client itself, with no browser"),
        scope: text.optional().describe("scopes, with spaces between them"),
        hosts: z
          .array(text)
          .max(100)
          .optional()
          .describe("where the token may go; by default, the resource's host"),
      },
      example: "EXAMPLE|https://mcp.example.com/mcp|http://127.0.0.1:8976/callback",
      tests: ["the login, or a url and a ticket for VAULT_LOGIN_FINISH.", "expect logged_in || ticket"],
      secret: ["client_secret", "ticket", "url"],
      routes: ["POST /api/vault/:name/login"],
      access: "owner",
      async run({ name, ...given }, { signal }) {
        await requireNotSecret(store.db, name);
        const known = { rows: await resourcesOfRows(store.db, name), earlier: await logins.find(name) };
        const prepared = await prepareLogin(given, { ...known, send, signal }).catch(asProviderFault);
        const { terms, hosts } = prepared;
        if (terms.request.client_credentials)
          return logIn(name, terms, hosts, { grant_type: "client_credentials", scope: terms.scope });
        return {
          name,
          hosts,
          logged_in: false as const,
          ...(await askConsent(vault, name, prepared).catch(asProviderFault)),
        };
      },
    }),
    capability({
      ...LOGIN_ROW,
      key: "VAULT_LOGIN_FINISH",
      what: "Finish an OAuth login with the browser's answer, and keep its tokens in the vault.",
      whenToUse: "the owner has consented at the url that VAULT_LOGIN gave.",
      args: {
        name: vaultName,
        ticket: z.string().max(200_000).describe("the ticket that VAULT_LOGIN gave"),
        callback: address.describe("the whole address to which the browser came back"),
      },
      example: "EXAMPLE|not-a-real-ticket|http://127.0.0.1:8976/callback?code=abc&state=def",
      tests: ["the login's name and hosts.", "expect logged_in"],
      secret: ["ticket", "callback"],
      routes: ["POST /api/vault/:name/login/finish"],
      access: "owner",
      run({ name, ticket, callback }) {
        const { terms, hosts, grant } = readConsent(vault, name, ticket, callback);
        return logIn(name, terms, hosts, grant);
      },
    }),
    /**
     * @reference row VAULT_LOGOUT
     * Revoking (RFC 7009) needs a `revocation_endpoint` on the token endpoint's origin. Otherwise, or if it fails, the
     * login is still erased, and the answer has `revoked: false` and a `reason`. `VAULT_DELETE` only erases.
     */
    capability({
      ...LOGIN_ROW,
      key: "VAULT_LOGOUT",
      what: "Erase an OAuth login, and ask its provider to revoke the tokens.",
      whenToUse: "the owner no longer wants a login, or its tokens may have leaked.",
      args: { name: vaultName, expected_dependents: expectedDependents },
      example: "EXAMPLE",
      tests: ["whether the provider revoked the tokens, and if not, why.", "expect deleted"],
      effect: "destructive",
      routes: ["POST /api/vault/:name/logout"],
      access: "owner",
      async run(args, context) {
        const { name } = args;
        const login = await logins.find(name);
        if (!login)
          throw new GrammarError("not_found", `The vault has no login ${name}.`, "See `grammar vault list`.");
        // Erased first, so that no call uses or refreshes it while a slow provider is asked.
        const erased = await context.call({ key: "VAULT_DELETE", args });
        if (!erased.ok) throw errorOf(erased);
        return { name, deleted: true, ...(await revokeTokens(send, login)) };
      },
    }),
  ];
}

type Revocation = { revoked: true } | { revoked: false; reason: string };

/** Asks the provider to revoke a login's tokens (RFC 7009). A failure is returned, since the login is erased either way. */
async function revokeTokens(send: SendRequest, login: Login): Promise<Revocation> {
  const { revocationUrl, ownersHosts, tokens } = login;
  if (!tokens) return { revoked: false, reason: "The provider had already ended the login." };
  if (!revocationUrl) return { revoked: false, reason: "The provider named no endpoint for that." };
  const fetchFn = fetchThrough(send, ownersHosts, AbortSignal.timeout(REQUEST_MS));
  const { client_id, client_secret, token_endpoint_auth_method } = encodedForBasic(login.client);
  const isBasic = token_endpoint_auth_method === "client_secret_basic";
  const headers = {
    "content-type": "application/x-www-form-urlencoded",
    ...(isBasic && { authorization: `Basic ${btoa(`${client_id}:${client_secret}`)}` }),
  };
  const client = !isBasic && { client_id, ...(client_secret && { client_secret }) };
  const revoke = (token: string, token_type_hint: string): Promise<Response> =>
    fetchFn(revocationUrl, {
      method: "POST",
      headers,
      body: new URLSearchParams({ token, token_type_hint, ...client }),
    });
  try {
    const { ok, status } = await (tokens.refresh
      ? revoke(tokens.refresh, "refresh_token")
      : revoke(tokens.access, "access_token"));
    // Most providers end the access token with the refresh token, and some cannot revoke one at all.
    if (tokens.refresh) await revoke(tokens.access, "access_token").catch(() => {});
    return ok ? { revoked: true } : { revoked: false, reason: `The provider answered ${status}.` };
  } catch (error) {
    return { revoked: false, reason: messageOf(error) };
  }
}
