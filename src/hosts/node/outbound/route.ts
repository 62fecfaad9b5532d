import { errorCode, GrammarError, messageOf } from "../../../kernel/errors.js";
import { CHECK_ADDRESS, cannotSend, type Endpoint, requestFailed } from "../../shared/outbound/request.js";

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
  /** It will not stay HTTP, so a proxy cannot forward it. */
  needsTunnel?: boolean;
}

/**
 * The proxy that is handed the request itself, as curl does with plain HTTP. Other requests take a
 * tunnel, which is the only way to hold a proxy to an address that was checked here.
 */
export function forwardingProxy({ target, proxy, permits, needsTunnel }: Route): ProxyEndpoint | undefined {
  return target.secure || permits || needsTunnel ? undefined : proxy;
}

export class ProxyRefusal extends Error {
  constructor(status: number) {
    super(`the proxy refused it with status ${status}`);
  }
}

const DEAD_CONNECTION = /^(?:ECONNRESET|EPIPE|UND_ERR_SOCKET)$/;
const MALFORMED_REQUEST = /^UND_ERR_(?:INVALID_ARG|NOT_SUPPORTED|REQ_CONTENT_LENGTH_MISMATCH)$/;
const CHECK_PROXY = "Ask the owner to check HTTP_PROXY, HTTPS_PROXY and NO_PROXY, and the proxy's own rules.";

// Libraries' own messages can quote a request or an answer, so causes are worded here, by code.
const CAUSES: [code: RegExp, cause: string, fix: string][] = [
  [/^(?:ENOTFOUND|EAI_)/, "the name was not found", "Check the host's spelling, and the server's DNS."],
  [/^ECONNREFUSED$/, "the connection was refused", CHECK_ADDRESS],
  [/^E(?:HOSTUNREACH|NETUNREACH|TIMEDOUT)$/, "the host could not be reached", CHECK_ADDRESS],
  [DEAD_CONNECTION, "the connection was closed early", CHECK_ADDRESS],
  [/ALTNAME/, "its certificate is for another name", "Use a host name that the certificate covers."],
  [
    /CERT_(?:HAS_EXPIRED|NOT_YET_VALID)/,
    "its certificate is out of date",
    "Ask the host's owner to renew it.",
  ],
  [
    /CERT|UNABLE_TO_VERIFY/,
    "its certificate is not trusted",
    "For a private certificate authority, ask the owner to name its PEM file in NODE_EXTRA_CA_CERTS.",
  ],
  [
    /^(?:ERR_SSL_|EPROTO$)/,
    "the TLS handshake failed",
    "Check whether this port speaks http:// or https://.",
  ],
  [/^(?:HPE_|UND_ERR_(?:RES_|HEADERS_OVERFLOW))/, "the answer was not valid HTTP", CHECK_ADDRESS],
];

export const isDeadConnection = (error: unknown): boolean => DEAD_CONNECTION.test(errorCode(error));

/** Names the host and the cause, but never the path, the query or a header's value. */
export function explainFailure(error: unknown, { target, proxy }: Route, ran: boolean): GrammarError {
  if (error instanceof GrammarError) return ran ? error.withDetails({ ran }) : error;
  const code = errorCode(error);
  if (MALFORMED_REQUEST.test(code)) {
    // These messages of undici's name a header at most.
    return cannotSend(target.host, messageOf(error));
  }
  const [cause, fix] = diagnose(error, code);
  const route = proxy ? `${target.host} through the proxy ${proxy.host}` : target.host;
  const nextStep = proxy && !fix.includes(CHECK_PROXY) ? `${fix} ${CHECK_PROXY}` : fix;
  return requestFailed(route, `${cause}${code && ` (${code})`}`, nextStep, ran);
}

function diagnose(error: unknown, code: string): [cause: string, fix: string] {
  if (error instanceof ProxyRefusal) return [error.message, CHECK_PROXY];
  if (error instanceof Error && error.name === "HTTPParserError") return diagnose(undefined, "HPE_");
  const [, cause = "the connection failed", fix = CHECK_ADDRESS] =
    CAUSES.find(([known]) => known.test(code)) ?? [];
  return [cause, fix];
}
