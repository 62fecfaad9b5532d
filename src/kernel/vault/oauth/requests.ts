import { GrammarError, quoted } from "../../errors.js";
import type { SendRequest } from "../../host/host.js";
import { isJsonObject, stringifyJson, tryParseJson } from "../../json.js";

export const REQUEST_MS = 20_000;
const BODILESS = [204, 205, 304];

export type Fetch = (address: string | URL, init?: RequestInit) => Promise<Response>;

export const oauthLibrary = () => import("@modelcontextprotocol/client");

export const isLoopback = (hostname: string): boolean =>
  /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/.test(hostname);

/** An address that may carry codes and tokens, or say where they go. */
export function secureUrl(address: string | URL): URL {
  const url = URL.canParse(String(address)) ? new URL(address) : undefined;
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
