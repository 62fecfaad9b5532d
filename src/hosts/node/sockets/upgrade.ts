import { IncomingMessage, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import {
  type AcceptSocket,
  PING,
  PONG,
  type Socket,
  type SocketListener,
} from "../../../kernel/host/socket.js";
import { LARGEST_FRAME, LINK_PATH } from "../../../kernel/machines/link.js";
import { endWhenSilent } from "./silence.js";

/** How long the last frames have to leave, when the other side does not answer a close. */
const CLOSE_MS = 1000;

/**
 * Once a server takes upgrades, Node hands it every request that offers one. Java and curl offer HTTP/2 in that way
 * with ordinary calls, which must still be served as such.
 */
export class RequestOrUpgrade extends IncomingMessage {
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    if (!this.offersUpgrade) return false;
    return this.method === "CONNECT" || (this.method === "GET" && this.url === LINK_PATH);
  }

  set upgrade(offersUpgrade: boolean) {
    this.offersUpgrade = offersUpgrade;
  }
}

/** Passes a request for a WebSocket to the routes, and sends their answer if none accepts it. */
export async function serveUpgrade(
  incoming: IncomingMessage,
  connection: Duplex,
  head: Buffer,
  silenceSeconds: number,
  fetch: (request: Request, bindings: object) => Response | Promise<Response>,
): Promise<void> {
  connection.on("error", () => connection.destroy());
  const { WebSocketServer } = await import("ws");
  let isAccepted = false;
  const acceptSocket: AcceptSocket = (open) => {
    isAccepted = true;
    const options = { noServer: true, clientTracking: false, maxPayload: LARGEST_FRAME, autoPong: false };
    new WebSocketServer(options).handleUpgrade(incoming, connection, head, (socket) => {
      endWhenSilent(socket, connection, silenceSeconds);
      socket.on("message", (data, isBinary) => {
        // Whatever waits to be sent is answer enough, and a side that never reads must not make it grow.
        if (!isBinary && String(data) === PING && socket.bufferedAmount === 0) socket.send(PONG);
      });
      attach(socket, open);
    });
    return new Response();
  };
  const headers = Object.entries(incoming.headers).map(([name, value]): [string, string] => [
    name,
    String(value),
  ]);
  const response = await fetch(new Request(`http://localhost${LINK_PATH}`, { headers }), {
    incoming,
    acceptSocket,
  });
  if (isAccepted) return;
  const body = await response.text();
  const lines = [
    `HTTP/1.1 ${response.status} ${STATUS_CODES[response.status]}`,
    ...[...response.headers].map((header) => header.join(": ")),
    `content-length: ${Buffer.byteLength(body)}`,
    "connection: close",
  ];
  connection.end(`${lines.join("\r\n")}\r\n\r\n${body}`, () => connection.destroy());
}

/** Gives one of `ws`'s sockets to code that knows no host. */
export function attach(socket: WebSocket, open: (socket: Socket) => SocketListener): void {
  const listener = open({
    send: (frame) => socket.send(frame),
    close() {
      socket.close();
      setTimeout(() => socket.terminate(), CLOSE_MS).unref();
    },
  });
  socket
    .on("message", (data: Buffer, isBinary) => listener.receive(isBinary ? data : String(data)))
    .on("error", () => listener.closed())
    .on("close", () => listener.closed());
}
