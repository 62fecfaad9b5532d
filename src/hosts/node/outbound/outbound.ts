import { readFileSync } from "node:fs";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { messageOf } from "../../../kernel/errors.js";
import type { OpenStream, OutboundRequest, SendRequest } from "../../../kernel/host/host.js";
import type { LimitName } from "../../../kernel/limits.js";
import { createAddressPolicy } from "../../shared/outbound/addresses.js";
import { decompress, sizeCap } from "../../shared/outbound/body.js";
import { DEFAULT_HEADERS, endpointOf } from "../../shared/outbound/request.js";
import { CERTIFICATE_VARIABLES } from "../settings.js";
import { proxyFor } from "./addresses.js";
import { type Connection, ConnectionPool } from "./connections.js";
import { exchange, openStream, type Progress } from "./exchange.js";
import { explainFailure, isDeadConnection, type Route } from "./route.js";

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
  const cap = sizeCap(maxBytes, limit);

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
    return decompress(response, request, cap);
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

/** Node's own certificate authorities and the environment's. Parsing them is slow, so it waits for a use. */
export function trustedAuthorities(env: NodeJS.ProcessEnv): () => SecureContext {
  let context: SecureContext | undefined;
  return () => {
    if (context) return context;
    const extra = CERTIFICATE_VARIABLES.flatMap((variable) => readCertificates(variable, env[variable]));
    context = createSecureContext(extra.length > 0 ? { ca: [...rootCertificates, ...extra] } : {});
    return context;
  };
}

function readCertificates(variable: string, file: string | undefined): string[] {
  try {
    return file ? [readFileSync(file, "utf8")] : [];
  } catch (error) {
    // As in Node itself, a stale variable does not stop calls to hosts with public certificates.
    process.emitWarning(`Ignoring ${variable}: ${messageOf(error)}`);
    return [];
  }
}
