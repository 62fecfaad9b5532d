import type { App } from "../../app.js";
import { type AcceptSocket, PING, PONG, type Socket, type SocketListener } from "../../kernel/host/socket.js";
import { LARGEST_FRAME } from "../../kernel/machines/link.js";
import type { HibernatingSocket, ObjectState } from "./platform.js";

declare const WebSocketPair: new () => Record<0 | 1, HibernatingSocket>;
declare const WebSocketRequestResponsePair: new (request: string, response: string) => object;

const NORMAL_CLOSE = 1000;

/** What stays with a socket while the object sleeps. */
type Attachment = { label: string; acceptedAt: number };

/** The machines' sockets. The platform holds them and answers their pings, so they let the object sleep. */
export class Sockets {
  private readonly open = new Map<HibernatingSocket, { listener: SocketListener; heardAt: number }>();

  constructor(
    private readonly state: ObjectState,
    private readonly silenceSeconds: number,
  ) {
    state.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
  }

  /** For the bindings of a request. */
  acceptorFor({ headers }: Request): AcceptSocket | undefined {
    if (headers.get("upgrade")?.toLowerCase() !== "websocket") return undefined;
    return (open) => {
      const { 0: theirs, 1: ours } = new WebSocketPair();
      this.state.acceptWebSocket(ours);
      this.open.set(ours, { listener: open(this.plain(ours)), heardAt: Date.now() });
      return new Response(null, { status: 101, webSocket: theirs } as ResponseInit);
    };
  }

  /** Gives the app the sockets that an earlier object accepted. */
  async resume(app: App): Promise<void> {
    for (const socket of this.state.getWebSockets()) {
      const kept = socket.deserializeAttachment() as Attachment | null;
      const listener = kept && (await app.resumeSocket(kept.label, this.plain(socket)));
      if (listener) this.open.set(socket, { listener, heardAt: kept.acceptedAt });
      else this.close(socket);
    }
  }

  receive(socket: HibernatingSocket, frame: string | ArrayBuffer): void {
    const held = this.open.get(socket);
    if (!held) return;
    held.heardAt = Date.now();
    if (typeof frame === "string") held.listener.receive(frame);
    else if (frame.byteLength > LARGEST_FRAME) this.end(socket);
    else held.listener.receive(new Uint8Array(frame));
  }

  end(socket: HibernatingSocket, heardAt?: string): void {
    this.open.get(socket)?.listener.closed(heardAt);
    this.close(socket);
  }

  /** Nothing wakes the object for this. It is asked before a request, and while the object is awake anyway. */
  endSilent(): void {
    for (const [socket, held] of this.open) {
      const pingedAt = this.state.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? 0;
      const heardAt = Math.max(held.heardAt, pingedAt);
      if (Date.now() - heardAt > this.silenceSeconds * 1000)
        this.end(socket, new Date(heardAt).toISOString());
    }
  }

  private plain(socket: HibernatingSocket): Socket {
    return {
      send(frame) {
        if (isOpen(socket)) socket.send(frame);
      },
      close: () => this.close(socket),
      label: (label) => socket.serializeAttachment({ label, acceptedAt: Date.now() } satisfies Attachment),
    };
  }

  private close(socket: HibernatingSocket): void {
    this.open.delete(socket);
    if (isOpen(socket)) socket.close(NORMAL_CLOSE);
  }
}

const isOpen = ({ readyState }: HibernatingSocket): boolean => readyState === 1;
