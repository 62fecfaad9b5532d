import { once } from "node:events";
import { request } from "node:http";
import { connect, isIP, isIPv6, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls, type SecureContext } from "node:tls";
import { type Addresses, permittedAddresses } from "./addresses.js";
import { ProxyRefusal } from "./failures.js";
import { type Endpoint, forwardingProxy, type ProxyEndpoint, type Route } from "./route.js";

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
