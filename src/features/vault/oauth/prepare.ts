import type { AuthorizationServerMetadata } from "@modelcontextprotocol/client";
import { GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import type { SendRequest } from "../../../kernel/host/host.js";
import { normalHost } from "../../../kernel/vault/hosts.js";
import {
  type Fetch,
  fetchThrough,
  isOwnersChoice,
  oauthLibrary,
  secureUrl,
} from "../../../kernel/vault/oauth/grants.js";
import type {
  Login,
  LoginRequest,
  OAuthClient,
  ProviderSettings,
} from "../../../kernel/vault/oauth/login.js";
import { isLoopback } from "../../../util/loopback.js";
import { parseUrl } from "../../../util/url.js";
import { askedOfIssuer, discover, type Metadata, type Resource } from "./discovery.js";

export type Prepared = { terms: ProviderSettings; hosts: string[]; metadata: Metadata };

interface LoginContext {
  rows: Resource[];
  /** The login that this one replaces. */
  earlier?: Login;
  send: SendRequest;
  signal: AbortSignal;
}

/** Settles all that a login needs before anyone is asked for a token: the provider, the client, the scope and the hosts. */
export async function prepareLogin(given: LoginRequest, context: LoginContext): Promise<Prepared> {
  const { rows, earlier, send, signal } = context;
  const isRepeat = earlier && !(given.resource ?? given.issuer ?? given.token_url ?? given.client_id);
  const request = isRepeat ? { ...earlier.request, ...given } : given;
  checkRequest(request);
  const endpoints = [request.issuer, request.token_url, request.authorization_url].flatMap((address) =>
    address ? secureUrl(address) : [],
  );
  const isNamed = Boolean(request.issuer ?? request.token_url);
  const resources: Resource[] = request.resource ? [{ url: new URL(request.resource) }] : rows;
  const hostsOfRows = [...new Set(resources.map(({ url }) => url.host))].filter(Boolean);
  const hosts = [...new Set((request.hosts?.length ? request.hosts : hostsOfRows).map(normalHost))];
  if (!isNamed && hostsOfRows.length > 1)
    throw misuse(
      "resource",
      `The login's rows are on several hosts: ${hostsOfRows.join(", ")}.`,
      "Pick one with --resource, or give --issuer.",
    );
  if (isNamed && hosts.length === 0)
    throw misuse(
      "hosts",
      "No row has this login as its auth, so its token could be sent nowhere.",
      "Give the API's --host.",
    );

  const [target] = resources;
  const ownersHosts = [...endpoints, ...(target && !isNamed ? [target.url] : [])].map((url) => url.hostname);
  const fetchFn = fetchThrough(send, ownersHosts, signal);
  const { metadata, ...discovered } = await discover(request, target, fetchFn);
  // A token for several hosts must not be narrowed to the first.
  const isForOneHost = hostsOfRows.length === 1 && (hosts.length === 1 || request.resource !== undefined);
  const asked =
    request.issuer && target && isForOneHost
      ? await askedOfIssuer(
          request.issuer,
          target,
          resources,
          fetchThrough(send, [target.url.hostname], signal),
        )
      : discovered;
  const tokenUrl = secureUrl(metadata.token_endpoint).href;
  if (isRepeat && request.client_id && tokenUrl !== earlier.tokenUrl) {
    throw misuse(
      "client_id",
      `The provider's token endpoint has moved to ${quoted(tokenUrl)}, so the stored client was not sent there.`,
      "If you expect that, log in with --client-id again.",
    );
  }
  if (!request.client_credentials) {
    checkConsentPage(metadata, ownersHosts);
    if (!(request.authorization_url && request.token_url)) requirePkce(metadata);
  }
  const scope = scopeOf(request, asked.scope, metadata);
  const client = await clientFor(request, metadata, scope, fetchFn);
  const resource =
    asked.resource ?? request.resource ?? (target?.type === "mcp" ? target.url.href : undefined);
  const revocationUrl = revocationUrlOf(metadata, tokenUrl);
  return {
    terms: { request, ownersHosts, tokenUrl, revocationUrl, client, resource, scope },
    hosts,
    metadata,
  };
}

/** It is sent the tokens and the client's secret, so it must be where they go already. */
const revocationUrlOf = (
  { revocation_endpoint: url = "" }: Metadata,
  tokenUrl: string,
): string | undefined => (parseUrl(url)?.origin === new URL(tokenUrl).origin ? url : undefined);

function checkRequest({ client_credentials, client_id, client_secret, redirect_uri }: LoginRequest): void {
  if (client_credentials && !(client_id && client_secret))
    throw misuse(
      client_id ? "client_secret" : "client_id",
      "Client credentials need a client's id and secret.",
      "Give --client-id, and the secret on standard input.",
    );
  if (client_secret && !client_id)
    throw misuse("client_id", "A client's secret came without its id.", "Give --client-id.");
  if (client_credentials) return;
  if (!redirect_uri)
    throw misuse("redirect_uri", "redirect_uri is missing.", "Use `grammar login`, which listens at one.");
  secureUrl(redirect_uri);
}

/** The owner's browser is sent there. */
function checkConsentPage({ authorization_endpoint }: Metadata, ownersHosts: string[]): void {
  if (!authorization_endpoint)
    throw misuse(
      "authorization_url",
      "There is no page at which to log in.",
      "Give --authorization-url, or use --client-credentials.",
    );
  const url = secureUrl(authorization_endpoint);
  if (isLoopback(url.hostname) && !isOwnersChoice(url, ownersHosts)) {
    throw new GrammarError(
      "forbidden",
      `The provider would send the browser to ${url.host}, on your own machine.`,
      "If that is right, give it with --authorization-url.",
      { argument: "authorization_url" },
    );
  }
}

/** A server that does not know PKCE ignores the challenge, and a stolen code would then be enough to log in. */
function requirePkce(metadata: Metadata): void {
  if (metadata.code_challenge_methods_supported?.includes("S256")) return;
  throw new GrammarError(
    "upstream_error",
    `The authorization server ${quoted(metadata.issuer ?? metadata.token_endpoint)} does not advertise PKCE with S256, so the login was not started.`,
    "If its documentation says that it supports PKCE, give its addresses with --authorization-url and --token-url, along with --issuer or --client-id.",
    { argument: "authorization_url" },
  );
}

/** OpenID providers give a refresh token only for `offline_access`. Alone, it would displace their default scope. */
function scopeOf(request: LoginRequest, asked: string | undefined, metadata: Metadata): string | undefined {
  const scopes = (request.scope ?? asked ?? "").split(/\s+/).filter(Boolean);
  if (scopes.length === 0) return undefined;
  const wantsOffline = !request.client_credentials && metadata.scopes_supported?.includes("offline_access");
  return [...new Set(wantsOffline ? [...scopes, "offline_access"] : scopes)].join(" ");
}

const misuse = (argument: string, message: string, fix: string): GrammarError =>
  new GrammarError("bad_arguments", message, fix, { argument });

/** The OAuth library throws plain errors at documents and answers that break the standards. */
export function asProviderFault(error: unknown): never {
  if (error instanceof GrammarError) throw error;
  const { issues } = error as { issues?: { path: unknown[] }[] };
  const cause = issues
    ? `its ${quoted(issues[0]?.path.join(".") || "JSON")} is missing or malformed.`
    : messageOf(error).replace(/\s+/g, " ").slice(0, 400);
  throw new GrammarError(
    "upstream_error",
    `The provider's answer cannot be used: ${cause}`,
    "Check the address, or give --authorization-url and --token-url from the provider's documentation.",
  );
}

/** The client that the owner named, or else one that is registered now. */
async function clientFor(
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
    throw misuse("client_id", "The provider does not register clients by itself.", fix);
  const library = await oauthLibrary();
  const methods = metadata.token_endpoint_auth_methods_supported ?? ["none"];
  const canRefresh = metadata.grant_types_supported?.includes("refresh_token") ?? true;
  const clientMetadata = {
    client_name: "grammar",
    application_type: isLoopback(new URL(redirect_uri).hostname) ? "native" : "web",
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
