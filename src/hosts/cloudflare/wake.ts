import { respond } from "../../doors/http/io.js";
import { failureOf } from "../../kernel/answer.js";
import { GrammarError } from "../../kernel/errors.js";
import { servingTurns } from "../../util/fair-turns.js";
import { Log } from "../shared/log.js";
import { openServer } from "./open.js";
import type { ObjectState } from "./platform.js";
import { explainQuota } from "./quotas.js";
import { Schedule } from "./schedule.js";
import type { Settings } from "./settings.js";
import { Sockets } from "./sockets.js";
import type { ObjectStore } from "./store/store.js";

/** The value of GRAMMAR_NOTIFY that was last applied. */
const NOTIFY_APPLIED = "notify";

export interface AwakeServer {
  fetch(request: Request): Promise<Response>;
  sockets: Sockets;
  schedule: Schedule;
  close(): Promise<void>;
}

const logAt = (level: Settings["logLevel"]): Log =>
  new Log(level, { write: (entry) => console.error(JSON.stringify(entry)) });

/** Starts the server, after a deploy or a sleep. If nothing has changed or fallen due, it writes nothing. */
export async function wake(state: ObjectState, settings: Settings, store: ObjectStore): Promise<AwakeServer> {
  const { storage } = state;
  const log = logAt(settings.logLevel);
  servingTurns.reset();
  // A wake is no new start, and must not undo what the owner has chosen since.
  const isNotifyNew = (settings.notify ?? "") !== (storage.kv.get(NOTIFY_APPLIED) ?? "");
  const app = await openServer(
    state,
    store,
    { ...settings, notify: isNotifyNew ? settings.notify : undefined },
    log,
  );
  if (isNotifyNew) storage.kv.put(NOTIFY_APPLIED, settings.notify ?? "");

  const sockets = new Sockets(state, settings.limits.machine_silence_seconds);
  await sockets.resume(app);
  const schedule = await Schedule.start({
    storage,
    store,
    chores: app.chores,
    isBusy: app.isBusy,
    onTick: () => sockets.endSilent(),
    reportFault: (error) => log.fault(error),
  });
  async function fetch(request: Request): Promise<Response> {
    sockets.endSilent();
    schedule.noteEvent();
    try {
      return await app.fetch(request, { acceptSocket: sockets.acceptorFor(request) });
    } finally {
      schedule.noteEvent();
    }
  }
  async function close(): Promise<void> {
    await app.idle();
    await app.stop();
    await app.close(() => schedule.stop());
    // The data that a restore brings has not had the setting applied.
    if (settings.notify) storage.kv.put(NOTIFY_APPLIED, "");
  }
  return { fetch, sockets, schedule, close };
}

export function failedStart(cause: unknown): Response {
  logAt("error").fault(cause);
  const error = explainQuota(cause);
  const { message, fix } =
    error instanceof GrammarError
      ? error
      : { message: "The cause is in the Worker's log.", fix: "Try again, or ask the owner to read it." };
  return respond(failureOf(new GrammarError("unavailable", `The server could not start. ${message}`, fix)));
}
