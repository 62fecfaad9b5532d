import { createServer, type Server } from "node:http";
import { type AddressInfo, Server as NetServer } from "node:net";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { respond } from "../../doors/http/io.js";
import { failureOf } from "../../kernel/answer.js";
import type { Capability } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import { serverStopping } from "../../kernel/host/in-flight.js";
import { servingTurns } from "../../util/fair-turns.js";
import { announce, withdraw } from "./announcements.js";
import { DataFolder } from "./data-folder.js";
import { type OpenServer, openServer } from "./open.js";
import { OpenResponses } from "./open-responses.js";
import type { Settings } from "./settings.js";
import { RequestOrUpgrade, serveUpgrade } from "./sockets/upgrade.js";

/** Longer than the idle time of clients and proxies, so that they are the ones to close a connection. */
const KEEP_ALIVE_MS = 65_000;
/** How long the last answers have to reach callers that read slowly. */
const FLUSH_MS = 5000;
/** Connections that wait to be accepted. Past it the system drops them, and their clients try again after a second. */
const BACKLOG = 4096;

export interface RunningServer {
  url: string;
  ownerKey: string;
  /** Stops listening, lets running calls finish, and closes the database. */
  close(): Promise<void>;
}

export async function listen(settings: Settings, capabilities: Capability[] = []): Promise<RunningServer> {
  new DataFolder(settings.data).refuseIfMoved();
  // The port is taken first, so that a server which cannot have it changes nothing.
  let opened: OpenServer | undefined;
  let opening: Promise<OpenServer>;
  let closing: Promise<void> | undefined;
  // Node answers 408 to a request that has not all arrived by then. It keeps the time in 32 bits.
  const requestTimeout = Math.min(settings.limits.request_seconds * 1000, 2 ** 31 - 1);
  const listener = createServer({
    IncomingMessage: RequestOrUpgrade,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout,
    connectionsCheckingInterval: 1000,
  });
  const responses = new OpenResponses(listener, settings.limits.answer_idle_seconds * 1000);
  const fetch: OpenServer["fetch"] = (request, bindings) => {
    if (closing) return refuseWhileStopping();
    return opened?.fetch(request, bindings) ?? opening.then((server) => server.fetch(request, bindings));
  };
  const serve = getRequestListener(
    (request, given) =>
      fetch(request, { answerLoad: responses.loadOf((given as HttpBindings).outgoing), ...given }),
    { overrideGlobalObjects: !settings.isEmbedded },
  );
  listener.on("connection", () => servingTurns.noteConnection());
  listener.on("request", async (request, response) => {
    await serve(request, response);
    responses.measure(response);
  });
  listener.on("upgrade", (request, connection, head) => {
    const { machine_silence_seconds } = settings.limits;
    serveUpgrade(request, connection, head, machine_silence_seconds, fetch).catch(() => connection.destroy());
  });
  const url = await bind(listener, settings);
  try {
    opening = openServer({ ...settings, listeningAt: url }, capabilities);
    opened = await opening;
  } catch (error) {
    listener.close().closeAllConnections();
    throw error;
  }
  const server = opened;
  await announce(settings.data, url, settings.databaseUrl);
  const close = async (): Promise<void> => {
    withdraw(settings.data, url);
    // HTTP's own close would also cut kept connections, under a request that may be on its way.
    NetServer.prototype.close.call(listener);
    await server.close();
    await responses.untilSent(FLUSH_MS);
    listener.close().closeAllConnections();
  };
  return { url, ownerKey: server.ownerKey, close: () => (closing ??= close()) };
}

function refuseWhileStopping(): Response {
  const response = respond(failureOf(serverStopping().withDetails({ retry_after: 1 })));
  response.headers.set("connection", "close");
  return response;
}

/** Resolves with the address at which this machine reaches the listener. */
function bind(listener: Server, { host, port, socket }: Settings): Promise<string> {
  return new Promise((resolve, reject) => {
    listener.once("error", (error: NodeJS.ErrnoException) => {
      const inUse = error.code === "EADDRINUSE";
      const message = inUse
        ? `Port ${port} on ${host} is already in use.`
        : `The server cannot listen on ${host}, port ${port}: ${error.message}`;
      const fix = inUse
        ? "Choose another with --port, or stop the program that has it. If that is a grammar server, `grammar stop` does."
        : "Choose another --host or --port.";
      reject(new GrammarError("unavailable", message, fix));
    });
    listener.listen(socket === undefined ? { port, host } : { fd: socket }, BACKLOG, () => {
      const { address, family, port: bound } = listener.address() as AddressInfo;
      const local =
        address === "0.0.0.0" || address === "::"
          ? "127.0.0.1"
          : family === "IPv6"
            ? `[${address}]`
            : address;
      resolve(`http://${local}:${bound}`);
    });
  });
}
