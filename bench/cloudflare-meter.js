// Served in the bundle's place by bench/cloudflare.js. It counts the rows that Cloudflare would bill.
import front, { Server as Unmetered } from "./worker.js";

let used = { read: 0, written: 0 };
let isolate;

function meter(storage) {
  const exec = storage.sql.exec.bind(storage.sql);
  storage.sql.exec = (...query) => {
    const cursor = exec(...query);
    // Its rows are read before anything else runs.
    queueMicrotask(() => {
      used.read += cursor.rowsRead;
      used.written += cursor.rowsWritten;
    });
    return cursor;
  };
  for (const [owner, name, bill] of [
    [storage, "setAlarm", "written"],
    [storage, "deleteAlarm", "written"],
    [storage.kv, "put", "written"],
    [storage, "getAlarm", "read"],
    [storage.kv, "get", "read"],
  ]) {
    const unmetered = owner[name].bind(owner);
    owner[name] = (...args) => {
      used[bill]++;
      return unmetered(...args);
    };
  }
}

export class Server extends Unmetered {
  #state;

  constructor(state, environment) {
    meter(state.storage);
    super(state, environment);
    this.#state = state;
  }

  fetch(request) {
    if (request.url.endsWith("/meter/drop")) this.#state.abort();
    return super.fetch(request);
  }
}

export default {
  fetch(request, environment, context) {
    if (request.url.endsWith("/meter/drop"))
      return environment.SERVER.getByName("server")
        .fetch(request)
        .catch(() => new Response());
    if (!request.url.endsWith("/meter/take")) return front.fetch(request, environment, context);
    isolate ??= crypto.randomUUID();
    const taken = Response.json({ ...used, isolate });
    used = { read: 0, written: 0 };
    return taken;
  },
};
