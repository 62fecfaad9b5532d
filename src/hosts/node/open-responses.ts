import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { AnswerLoad, CROWDED_PATIENCE_MS } from "../../doors/http/answer-limiter.js";

const SWEEP_MS = 250;

/** Node shows a write's progress only here, where its own socket timeout reads it too. */
type Handle = { bytesWritten: number; writeQueueSize: number };
const handleOf = (socket: Socket): Handle | null => (socket as Socket & { _handle: Handle | null })._handle;

type Open = { response: ServerResponse; load: AnswerLoad };

interface Connection {
  /**
   * Several, if the client sends requests without waiting for their answers. Not a Set or a Map, whose
   * discarded tables would keep every request alive until a full garbage collection.
   */
  responses: Open[];
  bytesSent: number;
  stalledMs: number;
}

/** Follows each response until it has been sent: counts what waits in memory, and drops a reader that has stopped. */
export class OpenResponses {
  private readonly connections = new Map<Socket, Connection>();
  private count = 0;
  private onAllSent?: () => void;

  constructor(
    listener: Server,
    private readonly patienceMs: number,
  ) {
    listener.on("request", (request, response) => this.add(request, response));
    listener.once("listening", () => {
      const sweeper = setInterval(() => this.sweep(), SWEEP_MS).unref();
      listener.once("close", () => clearInterval(sweeper));
    });
  }

  loadOf(response: ServerResponse): AnswerLoad | undefined {
    const responses = this.connections.get(response.req.socket)?.responses;
    return responses?.findLast((open) => open.response === response)?.load;
  }

  /** Counts what the system has not yet taken of a response. */
  measure(response: ServerResponse, load = this.loadOf(response)): void {
    // Text is measured in characters until it reaches the handle.
    const queued = (response.socket && handleOf(response.socket)?.writeQueueSize) ?? 0;
    load?.hold(Math.max(response.writableLength, queued));
  }

  /** Waits, for at most `ms`, until every response has been sent or its caller has gone. */
  async untilSent(ms: number): Promise<void> {
    if (this.count === 0) return;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.onAllSent = () => resolve(clearTimeout(timer));
    });
  }

  private add({ socket }: IncomingMessage, response: ServerResponse): void {
    const { responses } = this.connections.get(socket) ?? this.follow(socket);
    const open = { response, load: new AnswerLoad() };
    responses.push(open);
    this.count++;
    response.once("close", () => {
      responses.splice(responses.indexOf(open), 1);
      this.count--;
      open.load.release();
      if (this.count === 0) this.onAllSent?.();
    });
  }

  private follow(socket: Socket): Connection {
    const connection: Connection = { responses: [], bytesSent: 0, stalledMs: 0 };
    this.connections.set(socket, connection);
    socket.once("close", () => {
      this.connections.delete(socket);
      // Node never closes the responses that were queued behind another, so their calls and streams would go on.
      for (const { response } of [...connection.responses])
        if (!response.socket) response.destroy().emit("close");
    });
    return connection;
  }

  /** Time is counted in sweeps, so a reader is not blamed for a time in which the server itself stood still. */
  private sweep(): void {
    for (const [socket, connection] of this.connections) {
      const handle = handleOf(socket);
      if (!handle || connection.responses.length === 0) continue;
      for (const { response, load } of connection.responses) this.measure(response, load);
      const bytesSent = handle.bytesWritten - handle.writeQueueSize;
      const isStalled = handle.writeQueueSize > 0 && bytesSent === connection.bytesSent;
      connection.bytesSent = bytesSent;
      connection.stalledMs = isStalled ? connection.stalledMs + SWEEP_MS : 0;
      const mustMakeRoom =
        connection.stalledMs >= CROWDED_PATIENCE_MS &&
        connection.responses.some(({ load }) => load.isCrowdingOthers);
      // A reset also frees what the system has buffered.
      if (mustMakeRoom || connection.stalledMs >= this.patienceMs) socket.resetAndDestroy();
    }
  }
}
