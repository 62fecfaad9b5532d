import { respond } from "../../doors/http/io.js";
import { failureOf } from "../../kernel/answer.js";
import { MOVE_PATH } from "../shared/move.js";
import { ClosedForMove } from "./move/restore.js";
import { type Movable, MoveRoutes } from "./move/routes.js";
import type { Environment, ObjectState } from "./platform.js";
import { diskOf } from "./quotas.js";
import { readSettings, type Settings } from "./settings.js";
import { ObjectStore } from "./store/store.js";
import { type AwakeServer, failedStart, wake } from "./wake.js";

/** Opens the server when it is first needed, and again after a restore has replaced its data. */
export class Lifecycle implements Movable {
  private readonly settings: Settings;
  private readonly store: ObjectStore;
  private readonly moves: MoveRoutes;
  private opening?: Promise<AwakeServer>;
  private closing?: Promise<void>;

  constructor(
    private readonly state: ObjectState,
    environment: Environment,
  ) {
    this.settings = readSettings(environment);
    this.store = new ObjectStore(
      state.storage,
      diskOf(state.storage, this.settings.limits.durable_object_bytes),
    );
    this.moves = new MoveRoutes(state.storage, this.store, this.settings, this);
  }

  fetch(request: Request): Promise<Response> {
    if (new URL(request.url).pathname.startsWith(MOVE_PATH)) return this.moves.fetch(request);
    return this.open().then(
      (server) => server.fetch(request),
      (error: unknown) => (error instanceof ClosedForMove ? respond(failureOf(error)) : failedStart(error)),
    );
  }

  /** A start that fails is tried again at the next event. */
  open(): Promise<AwakeServer> {
    this.opening ??= this.moves
      .beforeOpening()
      .then(() => wake(this.state, this.settings, this.store))
      .catch((error: unknown) => {
        this.opening = undefined;
        throw error;
      });
    return this.opening;
  }

  async close(): Promise<void> {
    const { opening } = this;
    this.opening = undefined;
    this.closing = Promise.allSettled([this.closing, opening?.then((server) => server.close())]).then(
      () => {},
    );
    await this.closing;
  }
}
