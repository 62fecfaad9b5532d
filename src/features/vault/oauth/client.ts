import type { AuthorizationServerMetadata } from "@modelcontextprotocol/client";
import { GrammarError } from "../../../kernel/errors.js";
import type { LoginRequest, OAuthClient } from "../../../kernel/vault/oauth/login.js";
import { type Fetch, oauthLibrary } from "../../../kernel/vault/oauth/requests.js";
import type { Metadata } from "./discovery.js";

/** The client that the owner named, or else one that is registered now. */
export async function clientFor(
  request: LoginRequest,
  metadata: Metadata,
  scope: string | undefined,
  fetchFn: Fetch,
): Promise<OAuthClient> {
  const { client_id, client_secret, client_auth } = request;
  const methods = metadata.token_endpoint_auth_methods_supported ?? [];
  const client = client_id ? { client_id, client_secret } : await register(request, metadata, scope, fetchFn);
  const usual = (await oauthLibrary()).selectClientAuthMethod(client, methods);
  return {
    client_id: client.client_id,
    client_secret: client.client_secret,
    token_endpoint_auth_method: client_auth && client.client_secret ? `client_secret_${client_auth}` : usual,
  };
}

async function register(
  { redirect_uri = "" }: LoginRequest,
  metadata: Metadata,
  scope: string | undefined,
  fetchFn: Fetch,
): Promise<OAuthClient> {
  const fix =
    "Register a client with the provider, and give its --client-id and the --redirect-uri that it has.";
  if (!metadata.registration_endpoint)
    throw new GrammarError("bad_arguments", "The provider does not register clients by itself.", fix);
  const library = await oauthLibrary();
  const methods = metadata.token_endpoint_auth_methods_supported ?? ["none"];
  const canRefresh = metadata.grant_types_supported?.includes("refresh_token") ?? true;
  const clientMetadata = {
    client_name: "grammar",
    application_type: "native",
    redirect_uris: [redirect_uri],
    response_types: ["code"],
    grant_types: ["authorization_code", ...(canRefresh ? ["refresh_token"] : [])],
    token_endpoint_auth_method: ["none", "client_secret_basic", "client_secret_post"].find((method) =>
      methods.includes(method),
    ),
  };
  const options = { metadata: metadata as AuthorizationServerMetadata, clientMetadata, fetchFn };
  const isRefusal = (error: unknown) => error instanceof library.RegistrationRejectedError;
  return library
    .registerClient(metadata.token_endpoint, { ...options, scope })
    .catch((error: unknown) => {
      // Some providers know a resource's scopes only when they are asked for together with the resource.
      if (scope && isRefusal(error) && error.status === 400)
        return library.registerClient(metadata.token_endpoint, options);
      throw error;
    })
    .catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
      const details = { status: error.status, body: error.body.slice(0, 500) };
      throw new GrammarError("upstream_error", "The provider refused to register a client.", fix, details);
    });
}
