import { GrammarError, quoted } from "../../../kernel/errors.js";

export interface Endpoint {
  origin: string;
  /** As in a Host header. */
  host: string;
  /** A name or an address, without brackets. */
  hostname: string;
  port: number;
  secure: boolean;
}

export interface ProxyEndpoint extends Endpoint {
  /** The credentials in the proxy's URL, if it has any. */
  headers: Record<string, string>;
}

/** How a request reaches its host. */
export interface Route {
  target: Endpoint;
  proxy?: ProxyEndpoint;
  /** Which of the target's addresses may be connected to. Absent when any may. */
  permits?: (address: string) => boolean;
}

export function endpointOf(url: URL): Endpoint {
  const secure = url.protocol === "https:";
  if (!secure && url.protocol !== "http:") {
    throw new GrammarError(
      "bad_arguments",
      `The scheme ${quoted(url.protocol)} cannot be fetched.`,
      "Use a URL that starts with http:// or https://.",
    );
  }
  return {
    origin: url.origin,
    host: url.host,
    hostname: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port || (secure ? 443 : 80)),
    secure,
  };
}

/**
 * The proxy that is handed the request itself, as curl does with plain HTTP. Other requests take a
 * tunnel, which is the only way to hold a proxy to an address that was checked here.
 */
export function forwardingProxy({ target, proxy, permits }: Route): ProxyEndpoint | undefined {
  return target.secure || permits ? undefined : proxy;
}
