import type { OpenStream, OutboundRequest, SendRequest } from "../../kernel/host/host.js";
import { type LimitName, overLimit } from "../../kernel/limits.js";
import { createAddressPolicy } from "./outbound/addresses.js";
import { trustedAuthorities } from "./outbound/authorities.js";
import { type Connection, ConnectionPool } from "./outbound/connections.js";
import { ACCEPTED_ENCODINGS, decompress } from "./outbound/decompress.js";
import { exchange, type Progress, type SizeCap } from "./outbound/exchange.js";
import { explainFailure, isDeadConnection } from "./outbound/failures.js";
import { proxyFor } from "./outbound/proxies.js";
import { endpointOf, type Route } from "./outbound/route.js";
import { openStream } from "./outbound/stream.js";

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

export function createSendRequest(options: OutboundOptions): {
  send: SendRequest;
  stream: OpenStream;
  close(): Promise<void>;
} {
  const { maxBytes, limit = "upstream_bytes", allowPrivate, env = process.env } = options;
  const policy = createAddressPolicy(allowPrivate);
  const pool = new ConnectionPool(trustedAuthorities(env));
  const cap: SizeCap = {
    maxBytes,
    exceeded: () => overLimit("The upstream's answer", limit, maxBytes).withDetails({ ran: true }),
  };

  /** `use` hands the connection back to the pool when it has finished with it. */
  async function attempt<T>(
    request: OutboundRequest,
    use: (connection: Connection, route: Route, progress: Progress) => Promise<T>,
    isRetry = false,
  ): Promise<T> {
    request.signal.throwIfAborted();
    const target = endpointOf(request.url);
    const route: Route = {
      target,
      proxy: proxyFor(target, env),
      permits: request.callerChosen ? policy(target) : undefined,
    };
    const connection = (isRetry ? undefined : pool.takeIdle(route)) ?? (await pool.open(route));
    const progress: Progress = { sent: false, answering: false };
    try {
      return await use(connection, route, progress);
    } catch (error) {
      pool.discard(connection);
      request.signal.throwIfAborted();
      const wasStale = connection.reused && !progress.answering && isDeadConnection(error);
      if (wasStale && request.repeatable) return attempt(request, use, true);
      throw explainFailure(error, route, progress.sent || isRetry);
    }
  }

  const send: SendRequest = async (request) => {
    const whole = { ...request, headers: { ...DEFAULT_HEADERS, ...request.headers } };
    const response = await attempt(request, async (connection, route, progress) => {
      const answer = await exchange(connection.client, route, whole, cap, progress);
      pool.release(connection);
      return answer;
    });
    return decompress(response, request.url.host, cap);
  };

  const stream: OpenStream = (request) => {
    const whole = {
      ...request,
      headers: { ...DEFAULT_HEADERS, ...request.headers, "accept-encoding": "identity" },
    };
    return attempt(request, (connection, route, progress) =>
      openStream(connection.client, route, whole, progress, (isWhole) =>
        isWhole ? pool.release(connection) : pool.discard(connection),
      ),
    );
  };

  return { send, stream, close: () => pool.close() };
}
