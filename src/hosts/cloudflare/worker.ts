import type { App } from "../../app.js";
import { serveAtFront } from "./front.js";
import type { Environment, ObjectState } from "./platform.js";

/** The one Durable Object, which is the whole server. */
export class Server {
  private opening?: Promise<App>;

  constructor(
    private readonly state: ObjectState,
    private readonly environment: Environment,
  ) {}

  async fetch(request: Request): Promise<Response> {
    // Loaded on first use: the front Worker then starts at once, and modules may draw random values as they load.
    this.opening ??= import("./open.js").then(({ openServer }) => openServer(this.state, this.environment));
    return (await this.opening).fetch(request);
  }
}

export default { fetch: serveAtFront };
