// Served in the bundle's place by bench/cloudflare.js. It counts the rows that Cloudflare would bill.
import front, { Server as Unmetered } from "./worker.js";

let used = { read: 0, written: 0, statements: {} };

function count(sql, { rowsRead, rowsWritten }) {
  used.read += rowsRead;
  used.written += rowsWritten;
  const name = sql.slice(0, 200);
  used.statements[name] ??= { runs: 0, read: 0, written: 0 };
  const statement = used.statements[name];
  statement.runs++;
  statement.read += rowsRead;
  statement.written += rowsWritten;
}

function meter(storage) {
  const exec = storage.sql.exec.bind(storage.sql);
  storage.sql.exec = (sql, ...parameters) => {
    const cursor = exec(sql, ...parameters);
    // Its rows are read before anything else runs.
    queueMicrotask(() => count(sql, cursor));
    return cursor;
  };
  const setAlarm = storage.setAlarm.bind(storage);
  storage.setAlarm = (time) => {
    count("setAlarm", { rowsRead: 0, rowsWritten: 1 });
    return setAlarm(time);
  };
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
    if (!request.url.endsWith("/meter/take")) return front.fetch(request, environment, context);
    const taken = Response.json(used);
    used = { read: 0, written: 0, statements: {} };
    return taken;
  },
};
