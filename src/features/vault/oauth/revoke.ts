import { messageOf } from "../../../kernel/errors.js";
import type { SendRequest } from "../../../kernel/host/host.js";
import { encodedForBasic } from "../../../kernel/vault/oauth/grants.js";
import type { Login } from "../../../kernel/vault/oauth/login.js";
import { fetchThrough, REQUEST_MS } from "../../../kernel/vault/oauth/requests.js";

export type Revocation = { revoked: true } | { revoked: false; reason: string };

/** Asks the provider to revoke a login's tokens (RFC 7009). A failure is told, and not thrown. */
export async function revokeTokens(send: SendRequest, login: Login): Promise<Revocation> {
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
