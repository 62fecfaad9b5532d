import { GrammarError } from "../../kernel/errors.js";
import type { OutboundRequest, OutboundResponse, SendRequest } from "../../kernel/host/host.js";
import type { Json, JsonLimits } from "../../kernel/json.js";
import { resultOfBytes } from "../../kernel/media.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { isUrl, parseUrl } from "../../util/url.js";

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

/**
 * @reference format Outbound requests
 * `http` rows and `HTTP_FETCH` speak HTTP/1.1, with any method but `CONNECT` and by default `user-agent:
 * build-grammar`. They decompress gzip, deflate and Brotli; `upstream_bytes` applies before and after. Only 2xx is
 * success, so a 304 is an `upstream_error`. A read is sent again if a reused connection had closed; a write is not.
 * After a network failure, `ran: false` means that nothing was sent.
 *
 * Five redirects are followed. A `POST` to a moved address (a 301, or a 302 that changes only scheme, host or last
 * slash) fails with the new `location`, since a `GET` would lose the write.
 *
 * An answer's `headers` has `link`, `location`, `etag`, `retry-after`, `content-range` and the row's
 * `x-response-headers`, but never `set-cookie`. `HEAD` adds `content-type`, `content-length` and `last-modified`, and
 * `OPTIONS` adds `allow`. After a redirect, a relative `link` or `location` is made absolute. When a write is
 * redirected to its outcome, `location` is the address of that outcome.
 *
 * | Variable | Meaning |
 * |---|---|
 * | `HTTP_PROXY`, `HTTPS_PROXY` | An HTTP or HTTPS proxy, not SOCKS. Lower-case names win |
 * | `NO_PROXY` | Names (with subdomains), `name:port`, addresses, CIDR ranges or `*`, with commas. Loopback is proxied unless listed |
 * | `NODE_EXTRA_CA_CERTS`, `SSL_CERT_FILE` | PEM files of more authorities to trust |
 *
 * **Private addresses.** The owner's rows may point anywhere. `HTTP_FETCH` and rows that a token wrote reach only
 * public addresses, checked after one DNS lookup and at each redirect. `--allow-private` excepts a name, `name:port`,
 * an address or a CIDR range. A proxy is asked to `CONNECT` to the checked address, for plain HTTP too. If it refuses,
 * or the server has no outside DNS, list the host's name in `--allow-private`, and the proxy resolves it.
 *
 * **On Cloudflare**, rows reach only public hosts by name, with no proxy, private authority or cache. Six requests can
 * wait for their headers at once, and the time that others queue counts against `timeout_ms`. One incoming request may
 * make 50 outbound ones on the free plan and 10,000 on the paid one, redirects and steps included. A `GET` with a body,
 * an unknown method and a differing `Host` are refused. `CF-Worker` is added, which some APIs block; `X-Real-IP` is
 * dropped; `Cache-Control` and `Pragma` default to `no-cache`. A `GET`, `PUT` or `DELETE` may be sent twice, so use
 * `POST` for a write that must not be repeated. A refused connection may have `ran: true`. Under `npm run cloudflare`,
 * the owner's rows reach private addresses too, and `--allow-private` matches a host only as the URL writes it.
 */

/**
 * Sends a request, follows its redirects, and gives the result or the upstream's refusal. `onAnswer` is given the
 * last answer's headers, whichever it is.
 */
export async function exchange(
  send: SendRequest,
  first: OutboundRequest,
  secrets: Secrets,
  limits: JsonLimits,
  onAnswer?: (headers: Record<string, string>) => void,
): Promise<Json> {
  let request = first;
  /** Where the upstream put the outcome of a write, which the answer from there does not repeat. */
  let outcome: { location: string } | undefined;
  for (let hops = 0; ; hops++) {
    try {
      const response = await send(request);
      const headers = hops === 0 ? response.headers : withAbsoluteAddresses(response.headers, request.url);
      onAnswer?.({ ...outcome, ...headers });
      const { location } = response.headers;
      if (!REDIRECTS.includes(response.status) || location === undefined)
        return await resultOf(response, limits, secrets.login);
      if (hops === MAX_REDIRECTS)
        throw refusedRedirect(response, `It redirected more than ${MAX_REDIRECTS} times.`);
      const next = redirected(request, response, location, secrets);
      if (next.method !== request.method) outcome = { location: headers.location ?? location };
      request = next;
    } catch (error) {
      throw error instanceof GrammarError && hops > 0 ? error.withDetails({ ran: true }) : error;
    }
  }
}

/** After a redirect, a relative address is relative to one that the caller never saw. */
function withAbsoluteAddresses(headers: Record<string, string>, base: URL): Record<string, string> {
  const absolute = (address: string): string =>
    isUrl(address) || !isUrl(address, base.href) ? address : new URL(address, base).href;
  const { link, location } = headers;
  return {
    ...headers,
    ...(location && { location: absolute(location) }),
    ...(link && {
      link: link.replace(/"(?:[^"\\]|\\.)*"|<([^<>]*)>/g, (quoted, address?: string) =>
        address === undefined ? quoted : `<${absolute(address)}>`,
      ),
    }),
  };
}

function redirected(
  request: OutboundRequest,
  response: OutboundResponse,
  location: string,
  secrets: Secrets,
): OutboundRequest {
  const url = parseUrl(location, request.url);
  if (!url || !/^https?:$/.test(url.protocol))
    throw refusedRedirect(response, "It redirected to something that is not an HTTP address.");
  const becomesGet =
    response.status === 303 ? request.method !== "HEAD" : response.status < 303 && request.method === "POST";
  if (becomesGet && hasMoved(request.url, url, response.status))
    throw refusedRedirect(response, "The address has moved, and a GET of the new one would lose the POST.");
  const bodiless = Object.fromEntries(
    Object.entries(request.headers).filter(([name]) => !name.startsWith("content-")),
  );
  const next = {
    ...request,
    url,
    ...(becomesGet ? { method: "GET", body: undefined, headers: bodiless } : {}),
  };
  if (url.origin === request.url.origin) return next;

  // An address that a public upstream chose is trusted no more than one that a caller chose.
  next.callerChosen ||= url.hostname !== request.url.hostname && isDomainName(request.url.hostname);
  const staysSecure = url.protocol === "https:" || request.url.protocol === "http:";
  const secretsFollow = staysSecure && secrets.barredFrom(url) === undefined;
  if (
    !secretsFollow &&
    (secrets.appearIn(url.href) || secrets.appearIn(Buffer.from(next.body ?? "").toString()))
  ) {
    throw refusedRedirect(response, `It redirected to ${url.host}, where the request's secret may not go.`);
  }
  const headers = Object.entries(next.headers).filter(([name, value]) =>
    secrets.appearIn(value) ? secretsFollow : name !== "authorization" && name !== "cookie",
  );
  return { ...next, headers: Object.fromEntries(headers) };
}

/** A 302 usually points to a POST's outcome, but not when it only corrects the scheme, the host or a last slash. */
function hasMoved(from: URL, to: URL, status: number): boolean {
  const resourceOf = ({ pathname, search }: URL): string => pathname.replace(/\/$/, "") + search;
  return status === 301 || (status === 302 && from.href !== to.href && resourceOf(from) === resourceOf(to));
}

const isDomainName = (hostname: string): boolean => /\.[a-z][a-z0-9-]*\.?$/.test(hostname);

const refusedRedirect = ({ status }: OutboundResponse, reason: string): GrammarError =>
  new GrammarError(
    "upstream_error",
    `The upstream's redirect was not followed. ${reason}`,
    "Call the final address, or ask the owner to correct the row.",
    {
      ran: true,
      status,
    },
  );

async function resultOf(
  { status, headers, body: bytes }: OutboundResponse,
  limits: JsonLimits,
  login?: string,
): Promise<Json> {
  const body = await resultOfBytes(bytes, headers["content-type"], limits);
  if (status < 300) return body;
  const details = { ran: true, status, retry_after: headers["retry-after"], body };
  throw new GrammarError(
    "upstream_error",
    `The upstream answered ${status}.`,
    fixFor(status, login),
    details,
  );
}

function fixFor(status: number, login?: string): string {
  if (login && (status === 401 || status === 403))
    return `The upstream refused the login, which may lack a scope. Ask the owner to run: grammar login ${login}`;
  if (status === 401 || status === 403)
    return "The upstream refused the row's credential. Ask the owner to check it in the vault.";
  if (status === 304)
    return "Nothing has changed since the version that the request named, so no content was sent. To get it, leave out If-None-Match and If-Modified-Since.";
  if (status === 429) return "Wait, for retry_after if it is given, and call again.";
  if (status >= 500)
    return "The fault is the upstream's. Check whether the call took effect before you repeat it.";
  return "Read body for the cause, and correct the arguments.";
}

/** Without these a caller cannot find the next page or what it made, or tell that it has only a part. */
const ALWAYS = ["link", "location", "etag", "retry-after", "content-range"];
/** The answers to these methods are their headers. */
const BY_METHOD = new Map([
  ["HEAD", ["content-type", "content-length", "last-modified"]],
  ["OPTIONS", ["allow"]],
]);

/** The headers of an answer that its caller is given. A cookie is a credential, so it is never one. */
export function headersForCaller(
  received: Record<string, string>,
  method: string,
  declared: string[] = [],
): Record<string, string> {
  const wanted = [...ALWAYS, ...(BY_METHOD.get(method) ?? []), ...declared.map((name) => name.toLowerCase())];
  return Object.fromEntries(
    Object.entries(received).filter(([name]) => wanted.includes(name) && !name.startsWith("set-cookie")),
  );
}
