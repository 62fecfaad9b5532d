import type { SecureContext } from "node:tls";
import type { Client } from "undici";
import { serverStopping } from "../../../kernel/host/in-flight.js";
import type { Route } from "./route.js";
import { openSocket } from "./sockets.js";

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
