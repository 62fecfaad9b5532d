import type { OAuthClientProvider } from "@modelcontextprotocol/client";
import { isLoopback } from "../../../util/loopback.js";
import { parseUrl } from "../../../util/url.js";
import { GrammarError, messageOf, quoted } from "../../errors.js";
import { randomHex } from "../../hash.js";
import type { SendRequest } from "../../host/host.js";
import { isJsonObject, stringifyJson, tryParseJson } from "../../json.js";
import { BODILESS } from "../../media.js";
import { Secrets } from "../secrets.js";
import type { OAuthClient, ProviderSettings, Tokens } from "./login.js";

export const REQUEST_MS = 20_000;

export type Fetch = (address: string | URL, init?: RequestInit) => Promise<Response>;

export const oauthLibrary = () => import("@modelcontextprotocol/client");

/** An address that may carry codes and tokens, or say where they go. */
export function secureUrl(address: string | URL): URL {
  const url = parseUrl(String(address));
  const isSecure = url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url.hostname));
  if (url && isSecure && !url.username && !url.password) return url;
  throw new GrammarError(
    "forbidden",
    `${quoted(String(address).replace(/\/\/[^/]*@/, "//…@"))} is not an address that a login can use.`,
    "Use https, or http on this machine's loopback, with no password in the address.",
  );
}

/** A service on this machine may name another one on it. */
export const isOwnersChoice = ({ hostname }: URL, ownersHosts: string[]): boolean =>
  ownersHosts.includes(hostname) || (isLoopback(hostname) && ownersHosts.every(isLoopback));

/** The OAuth library's `fetch`. A host that only a document named must be at a public address. */
export function fetchThrough(send: SendRequest, ownersHosts: string[], signal: AbortSignal): Fetch {
  return async (address, { method = "GET", headers, body, signal: own } = {}) => {
    const url = secureUrl(address);
    const response = await send({
      method,
      url,
      headers: Object.fromEntries(new Headers(headers)),
      body: body ? String(body) : undefined,
      signal: own ? AbortSignal.any([signal, own]) : signal,
      callerChosen: !isOwnersChoice(url, ownersHosts),
      repeatable: method === "GET",
    });
    const text = BODILESS.includes(response.status) ? null : new TextDecoder().decode(response.body);
    return new Response(text && withoutNulls(text), { status: response.status, headers: response.headers });
  };
}

/** Providers write null for a field that they lack. The library would refuse the answer, and a rotated token with it. */
function withoutNulls(text: string): string {
  const value = tryParseJson(text);
  if (!isJsonObject(value)) return text;
  return stringifyJson(Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null)));
}

const EARLY_MS = 60_000;
const REASON_CHARS = 300;
const PASSING_FAULTS = ["server_error", "temporarily_unavailable", "too_many_requests", "slow_down"];

export type Grant =
  | { grant_type: "client_credentials"; scope?: string }
  | { grant_type: "refresh_token"; refresh_token: string }
  | { grant_type: "authorization_code"; code: string; code_verifier: string; redirect_uri: string };

/** One request to the token endpoint. No caller can cancel it, since its answer may be the only copy of a token. */
export async function requestTokens(
  send: SendRequest,
  name: string,
  terms: ProviderSettings,
  grant: Grant,
): Promise<Tokens> {
  const library = await oauthLibrary();
  const { tokenUrl, client, resource, ownersHosts } = terms;
  const parameters = Object.entries(grant).filter(([, value]) => value);
  const provider: Partial<OAuthClientProvider> = {
    clientMetadata: { redirect_uris: [] },
    clientInformation: () => ({ ...encodedForBasic(client), issuer: tokenUrl }),
    prepareTokenRequest: () => new URLSearchParams(parameters),
  };
  const earlier = "refresh_token" in grant ? grant.refresh_token : undefined;
  const askedAt = Date.now();
  try {
    const answer = await library.fetchToken(provider as OAuthClientProvider, tokenUrl, {
      metadata: {
        issuer: tokenUrl,
        token_endpoint: tokenUrl,
        authorization_endpoint: "",
        response_types_supported: [],
      },
      resource,
      fetchFn: fetchThrough(send, ownersHosts, AbortSignal.timeout(REQUEST_MS)),
    });
    if (answer.access_token.trim() === "") throw new Error("its access token is empty");
    const lifetime = (answer.expires_in ?? 0) * 1000;
    const expiresAt = askedAt + lifetime;
    return {
      version: randomHex(8),
      access: answer.access_token,
      refresh: answer.refresh_token || earlier,
      ...(lifetime > 0 && { expiresAt, refreshAt: expiresAt - Math.min(EARLY_MS, lifetime / 4) }),
    };
  } catch (error) {
    const code = error instanceof library.OAuthError ? error.code : undefined;
    const sent = [
      client.client_secret,
      earlier,
      ...("code" in grant ? [grant.code, grant.code_verifier] : []),
    ];
    const secrets = new Secrets(sent.flatMap((value) => (value ? { name, value, hosts: [] } : [])));
    secrets.hideToo(name, `${client.client_id}:${client.client_secret}`);
    const reason = String(secrets.redact(messageOf(error))).slice(0, REASON_CHARS);
    const isRefusal = code !== undefined && !PASSING_FAULTS.includes(code);
    throw new GrammarError(
      "unavailable",
      `${new URL(tokenUrl).host} gave no token for the login ${name}: ${reason}`,
      isRefusal
        ? askToLogIn(name)
        : `Try again later. If it lasts, ask the owner to run: grammar login ${name}`,
      { oauth_error: code && secrets.redact(code) },
    );
  }
}

export const askToLogIn = (name: string): string => `Ask the owner to run: grammar login ${name}`;

/** OAuth's Basic credential is form-encoded. Many providers do not decode it, so only what would be misread is encoded. */
export function encodedForBasic(client: OAuthClient): OAuthClient {
  if (client.token_endpoint_auth_method !== "client_secret_basic") return client;
  const encode = (text: string): string => text.replace(/[%+:]|[^ -~]/gu, encodeURIComponent);
  return {
    ...client,
    client_id: encode(client.client_id),
    client_secret: encode(client.client_secret ?? ""),
  };
}
