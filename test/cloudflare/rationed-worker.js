// The real Worker, with routes that count the rows it reads and spend the free plan's written rows.
import worker, { Server as RealServer } from "./worker.js";

let isSpent = false;
let rowsRead = 0;

function refuse() {
  throw new Error("Exceeded allowed rows written in Durable Objects free tier.");
}

export class Server extends RealServer {
  constructor(state, environment) {
    super(state, environment);
    const { storage } = state;
    const exec = storage.sql.exec.bind(storage.sql);
    storage.sql.exec = (sql, ...parameters) => {
      if (isSpent && /^(insert|update)/.test(sql)) refuse();
      const cursor = exec(sql, ...parameters);
      // Its rows are read before anything else runs.
      queueMicrotask(() => {
        rowsRead += cursor.rowsRead;
      });
      return cursor;
    };
    const setAlarm = storage.setAlarm.bind(storage);
    storage.setAlarm = (time) => (isSpent ? refuse() : setAlarm(time));
    this.storage = storage;
  }

  async fetch(request) {
    if (request.url.endsWith("/ration/alarm")) return Response.json({ at: await this.storage.getAlarm() });
    return super.fetch(request);
  }
}

export default {
  fetch(request, ...more) {
    const [, route] = /\/ration\/(spend|renew|read)$/.exec(request.url) ?? [];
    if (!route) return worker.fetch(request, ...more);
    if (route !== "read") isSpent = route === "spend";
    const answer = Response.json({ rowsRead });
    rowsRead = 0;
    return answer;
  },
};
