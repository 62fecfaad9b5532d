import { serveAtFront } from "./front.js";
import type { Environment, HibernatingSocket, ObjectState } from "./platform.js";
import type { AwakeServer } from "./wake.js";

/** The one Durable Object, which is the whole server. The platform makes a new one after each sleep. */
export class Server {
  private waking?: Promise<AwakeServer>;

  constructor(
    private readonly state: ObjectState,
    private readonly environment: Environment,
  ) {}

  fetch(request: Request): Promise<Response> {
    return this.awake().then(
      (server) => server.fetch(request),
      async (error: unknown) => (await import("./wake.js")).failedStart(error),
    );
  }

  async alarm(): Promise<void> {
    await (await this.awake()).schedule.onAlarm();
  }

  async webSocketMessage(socket: HibernatingSocket, frame: string | ArrayBuffer): Promise<void> {
    const { sockets, schedule } = await this.awake();
    sockets.receive(socket, frame);
    schedule.noteEvent();
  }

  async webSocketClose(socket: HibernatingSocket): Promise<void> {
    const { sockets, schedule } = await this.awake();
    sockets.end(socket);
    schedule.noteEvent();
  }

  webSocketError(socket: HibernatingSocket): Promise<void> {
    return this.webSocketClose(socket);
  }

  /** A start that fails is tried again at the next event. */
  private awake(): Promise<AwakeServer> {
    // Loaded on first use: the front Worker then starts at once, and modules may draw random values as they load.
    this.waking ??= import("./wake.js")
      .then(({ wake }) => wake(this.state, this.environment))
      .catch((error: unknown) => {
        this.waking = undefined;
        throw error;
      });
    return this.waking;
  }
}

export default { fetch: serveAtFront };
