import { GrammarError, quoted } from "../../../kernel/errors.js";

export const DEFAULT_HEADERS = { "user-agent": "build-grammar", "accept-encoding": "gzip, deflate, br" };

export interface Endpoint {
  origin: string;
  /** As in a Host header. */
  host: string;
  /** A name or an address, without brackets. */
  hostname: string;
  port: number;
  secure: boolean;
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

export const CHECK_ADDRESS = "Check the address and that the service is running, then call again.";
const CHECK_EFFECT = "The request may have been received, so check its effect before you call again.";

export const cannotSend = (
  host: string,
  reason: string,
  fix = "Check the row's method and headers. A header's value must be one line of Latin-1 text.",
): GrammarError =>
  new GrammarError("bad_arguments", `The request to ${host} cannot be sent: ${reason}.`, fix);

/** `ran` unless the request cannot have arrived. */
export const requestFailed = (route: string, cause: string, fix: string, ran: boolean): GrammarError =>
  new GrammarError("upstream_error", `The request to ${route} failed: ${cause}.`, ran ? CHECK_EFFECT : fix, {
    ran,
  });
