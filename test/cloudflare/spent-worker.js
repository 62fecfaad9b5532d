// The real Worker, on a plan whose written rows can be used up.
import worker, { Server as RealServer } from "./worker.js";

let isSpent = false;

function refuseIfSpent() {
  if (isSpent) throw new Error("Exceeded allowed rows written in Durable Objects free tier.");
}

export class Server extends RealServer {
  constructor(state, environment) {
    super(state, environment);
    const { sql, kv } = state.storage;
    const [exec, put] = [sql.exec.bind(sql), kv.put.bind(kv)];
    sql.exec = (query, ...values) => {
      if (!/^\s*select\b/i.test(query)) refuseIfSpent();
      return exec(query, ...values);
    };
    kv.put = (...pair) => {
      refuseIfSpent();
      put(...pair);
    };
  }

  fetch(request) {
    if (!request.url.endsWith("/quota/stray-write")) return super.fetch(request);
    this.state.storage.sql.exec("update settings set value = value");
    return new Response();
  }
}

export default {
  fetch(request, ...more) {
    const [, state] = /\/quota\/(spent|renewed)$/.exec(request.url) ?? [];
    if (!state) return worker.fetch(request, ...more);
    isSpent = state === "spent";
    return new Response();
  },
};
