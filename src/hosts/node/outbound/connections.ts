import { once } from "node:events";
import { request } from "node:http";
import { connect, isIP, isIPv6, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls, type SecureContext } from "node:tls";
import type { Client } from "undici";
import { serverStopping } from "../../../kernel/host/in-flight.js";
import type { Endpoint } from "../../shared/outbound/request.js";
import { type Addresses, permittedAddresses } from "./addresses.js";
import { forwardingProxy, type ProxyEndpoint, ProxyRefusal, type Route } from "./route.js";

export interface Connection {
  readonly key: string;
  readonly client: Client;
  readonly lifetime: AbortController;
  /** Its socket has carried an earlier request, so the other side may have closed it since. */
  reused: boolean;
}

// A socket whose address was not checked must never carry a request that needs the check.
const keyOf = ({ target, permits }: Route): string => `${permits ? "checked" : "trusted"} ${target.origin}`;

/**
 * Lends each connection to one request at a time. Unlike undici's Agent, it can tell a request whether
 * its socket was reused, and can abandon a handshake as soon as the request is aborted.
 */
export class ConnectionPool {
  readonly #all = new Set<Connection>();
  readonly #idle = new Map<string, Set<Connection>>();
  #closed = false;

  constructor(private readonly authorities: () => SecureContext) {}

  takeIdle(route: Route): Connection | undefined {
    const [connection] = this.#idle.get(keyOf(route)) ?? [];
    if (connection) this.#leaveIdle(connection);
    return connection;
  }

  async open(route: Route): Promise<Connection> {
    const { Client } = await import("undici");
    if (this.#closed) throw serverStopping();
    const lifetime = new AbortController();
    const client = new Client(route.target.origin, {
      headersTimeout: 0,
      bodyTimeout: 0,
      connect: (_options, done) => {
        connection.reused = false;
        openSocket(route, { authorities: this.authorities, signal: lifetime.signal }).then(
          (socket) => done(null, socket),
          (error: Error) => done(error, null),
        );
      },
    });
    const connection: Connection = { key: keyOf(route), client, lifetime, reused: false };
    client.on("disconnect", () => {
      if (this.#leaveIdle(connection)) this.discard(connection);
    });
    this.#all.add(connection);
    return connection;
  }

  release(connection: Connection): void {
    if (!connection.client.stats.connected) {
      this.discard(connection);
      return;
    }
    connection.reused = true;
    this.#idle.set(connection.key, (this.#idle.get(connection.key) ?? new Set<Connection>()).add(connection));
  }

  discard(connection: Connection, reason: Error | null = null): void {
    this.#all.delete(connection);
    connection.client.destroy(reason, () => {});
    connection.lifetime.abort();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#idle.clear();
    for (const connection of this.#all) this.discard(connection, serverStopping());
  }

  #leaveIdle(connection: Connection): boolean {
    const idle = this.#idle.get(connection.key);
    const wasIdle = idle?.delete(connection) ?? false;
    if (idle?.size === 0) this.#idle.delete(connection.key);
    return wasIdle;
  }
}

const KEEP_ALIVE_PROBE_MS = 60_000;

interface SocketOptions {
  authorities: () => SecureContext;
  /** Aborting it destroys the socket, at whatever stage it is. */
  signal: AbortSignal;
}

/** Opens the socket that a route's requests are written to. */
export async function openSocket(route: Route, options: SocketOptions): Promise<Socket> {
  const { target, proxy, permits } = route;
  const forwarder = forwardingProxy(route);
  if (forwarder) return dial(forwarder, options);
  const addresses = permits && (await permittedAddresses(target, permits));
  if (!proxy) return dial(target, options, addresses);
  const address = addresses?.find(({ family }) => family === 4) ?? addresses?.[0];
  const socket = await dial(proxy, options);
  await openTunnel(socket, proxy, address?.address ?? target.hostname, target.port);
  return target.secure ? startTls(socket, target, options) : socket;
}

async function dial(endpoint: Endpoint, options: SocketOptions, addresses?: Addresses): Promise<Socket> {
  options.signal.throwIfAborted();
  const socket = connect({
    host: endpoint.hostname,
    port: endpoint.port,
    lookup: addresses && answerWith(addresses),
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: KEEP_ALIVE_PROBE_MS,
  });
  await ready(socket, "connect", options.signal);
  return endpoint.secure ? startTls(socket, endpoint, options) : socket;
}

function answerWith(addresses: Addresses): LookupFunction {
  const [{ address, family }] = addresses;
  // A socket expects the answer on a later tick, and would lose an immediate failure to connect.
  return (_hostname, { all }, answer) => setImmediate(answer, null, all ? addresses : address, family);
}

function startTls(socket: Socket, { hostname }: Endpoint, options: SocketOptions): Promise<Socket> {
  const secured = connectTls({
    socket,
    host: hostname,
    servername: isIP(hostname) ? undefined : hostname,
    secureContext: options.authorities(),
    ALPNProtocols: ["http/1.1"],
  });
  return ready(secured, "secureConnect", options.signal);
}

async function ready(socket: Socket, event: string, signal: AbortSignal): Promise<Socket> {
  signal.addEventListener("abort", () => socket.destroy(), { once: true });
  // Whoever is using the socket hears of its errors. This covers the moments between two users.
  socket.on("error", () => {});
  await once(socket, event, { signal });
  return socket;
}

async function openTunnel(socket: Socket, proxy: ProxyEndpoint, host: string, port: number): Promise<void> {
  const authority = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const tunnel = request({
    createConnection: () => socket,
    method: "CONNECT",
    path: authority,
    headers: { host: authority, connection: "keep-alive", ...proxy.headers },
  });
  const [{ statusCode }] = (await once(tunnel.end(), "connect")) as [{ statusCode: number }];
  if (statusCode < 200 || statusCode > 299) throw new ProxyRefusal(statusCode);
}
