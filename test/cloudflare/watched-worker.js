// The real Worker, with a route that tells what its objects have done and wakes none of them.
import worker, { Server as RealServer } from "./worker.js";

const nothing = () => ({ starts: 0, alarms: 0, writes: [] });
let seen = nothing();
const realNow = Date.now;

function watch(target, method, onCall) {
  const real = target[method].bind(target);
  target[method] = (...args) => {
    const result = real(...args);
    onCall(result, ...args);
    return result;
  };
}

export class Server extends RealServer {
  constructor(state, environment) {
    super(state, environment);
    seen.starts++;
    Date.now = () => realNow() + Number(environment.CLOCK_AHEAD_MS ?? 0);
    const { storage } = state;
    watch(storage.sql, "exec", (cursor, sql) => cursor.rowsWritten > 0 && seen.writes.push(sql));
    watch(storage.kv, "put", (_, key) => seen.writes.push(`put ${key}`));
    watch(storage, "setAlarm", () => seen.writes.push("alarm"));
  }

  fetch(request) {
    // What an eviction does to a server that is busy, which local workerd never evicts.
    if (request.headers.has("x-forget")) this.lifecycle = undefined;
    return super.fetch(request);
  }

  alarm() {
    seen.alarms++;
    return super.alarm();
  }
}

export default {
  fetch(request, ...more) {
    if (!request.url.endsWith("/seen")) return worker.fetch(request, ...more);
    const answer = Response.json(seen);
    seen = nothing();
    return answer;
  },
};
