import type { OutboundRequest, OutboundResponse, SendRequest } from "../core/host.js";
import { type LimitName, overLimit } from "../core/limits.js";
import { createAddressPolicy } from "./outbound/addresses.js";
import { trustedAuthorities } from "./outbound/authorities.js";
import { ConnectionPool } from "./outbound/connections.js";
import { ACCEPTED_ENCODINGS, decompress } from "./outbound/decompress.js";
import { exchange, type Progress, type SizeCap } from "./outbound/exchange.js";
import { explainFailure, isDeadConnection } from "./outbound/failures.js";
import { proxyFor } from "./outbound/proxies.js";
import { endpointOf, type Route } from "./outbound/route.js";

const DEFAULT_HEADERS = { "user-agent": "build-grammar", "accept-encoding": ACCEPTED_ENCODINGS };

interface OutboundOptions {
  maxBytes: number;
  /** The limit that `maxBytes` comes from, for the error to name. */
  limit?: LimitName;
  /** What a caller's URL may reach beside public addresses: everything, or hosts, host:port and CIDR ranges. */
  allowPrivate: boolean | string[];
  /** Where proxies and certificate authorities are read from. */
  env?: NodeJS.ProcessEnv;
}

export function createSendRequest(options: OutboundOptions): { send: SendRequest; close(): Promise<void> } {
  const { maxBytes, limit = "upstream_bytes", allowPrivate, env = process.env } = options;
  const policy = createAddressPolicy(allowPrivate);
  const pool = new ConnectionPool(trustedAuthorities(env));
  const cap: SizeCap = {
    maxBytes,
    exceeded: () => overLimit("The upstream's answer", limit, maxBytes).withDetails({ ran: true }),
  };

  async function attempt(request: OutboundRequest, route: Route, isRetry = false): Promise<OutboundResponse> {
    const connection = (isRetry ? undefined : pool.takeIdle(route)) ?? (await pool.open(route));
    const progress: Progress = { sent: false, answering: false };
    try {
      const response = await exchange(connection.client, route, request, cap, progress);
      pool.release(connection);
      return response;
    } catch (error) {
      pool.discard(connection);
      request.signal.throwIfAborted();
      const wasStale = connection.reused && !progress.answering && isDeadConnection(error);
      if (wasStale && request.repeatable) return attempt(request, route, true);
      throw explainFailure(error, route, progress.sent || isRetry);
    }
  }

  const send: SendRequest = async (request) => {
    request.signal.throwIfAborted();
    const target = endpointOf(request.url);
    const route: Route = {
      target,
      proxy: proxyFor(target, env),
      permits: request.callerChosen ? policy(target) : undefined,
    };
    const response = await attempt(
      { ...request, headers: { ...DEFAULT_HEADERS, ...request.headers } },
      route,
    );
    return decompress(response, target.host, cap);
  };

  return { send, close: () => pool.close() };
}
