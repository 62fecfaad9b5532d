import { serveAtFront } from "./front.js";
import type { Lifecycle } from "./lifecycle.js";
import type { Environment, HibernatingSocket, ObjectState } from "./platform.js";
import type { AwakeServer } from "./wake.js";

/** The one Durable Object, which is the whole server. The platform makes a new one after each sleep. */
export class Server {
  private lifecycle?: Lifecycle;

  constructor(
    private readonly state: ObjectState,
    private readonly environment: Environment,
  ) {}

  fetch(request: Request): Promise<Response> {
    return this.load().then(
      (lifecycle) => lifecycle.fetch(request),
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

  private async awake(): Promise<AwakeServer> {
    return (await this.load()).open();
  }

  /** On first use: the front Worker then starts at once, and modules may draw random values as they load. */
  private async load(): Promise<Lifecycle> {
    const { Lifecycle } = await import("./lifecycle.js");
    this.lifecycle ??= new Lifecycle(this.state, this.environment);
    return this.lifecycle;
  }
}

export default { fetch: serveAtFront };
