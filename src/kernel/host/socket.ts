/** A WebSocket, as any host has one. */
export interface Socket {
  /** Sends nothing once it is closed. */
  send(frame: string | Uint8Array): void;
  /** Closes it after what has been sent. */
  close(): void;
  /** Given by a host whose sockets outlive the server's memory, which hands the label back when it resumes one. */
  label?(text: string): void;
}

/** The host answers each `PING`, and closes a socket that has gone silent, so an idle one needs no timer here. */
export interface SocketListener {
  receive(frame: string | Uint8Array): void;
  /** `heardAt` is for one that had been silent since then. */
  closed(heardAt?: string): void;
}

export const PING = "ping";
export const PONG = "pong";

/** Turns a request into a WebSocket, and gives the response for its route to return. */
export type AcceptSocket = (open: (socket: Socket) => SocketListener) => Response;

/** From what the listener passed beside a request. Absent unless the request asks for a WebSocket. */
export const acceptSocketOf = (bindings: unknown): AcceptSocket | undefined =>
  (bindings as { acceptSocket?: AcceptSocket } | undefined)?.acceptSocket;
