// The real Worker, with the doors that tests need and a deployed one must not have: SQL, a clock and a proxy's word.
import worker, { Server as RealServer } from "./worker.js";

const RealDate = Date;
let clock = { aheadMs: 0 };
const now = () => clock.stoppedAt ?? RealDate.now() + clock.aheadMs;

globalThis.Date = new Proxy(RealDate, {
  construct: (target, args, newTarget) => Reflect.construct(target, args.length ? args : [now()], newTarget),
  get: (target, name) => (name === "now" ? now : target[name]),
});

export class Server extends RealServer {
  #doors;

  constructor(state, environment) {
    super(state, environment);
    const { storage } = state;
    const [getAlarm, setAlarm] = [storage.getAlarm.bind(storage), storage.setAlarm.bind(storage)];
    storage.getAlarm = () => getAlarm().then((time) => time && time + clock.aheadMs);
    storage.setAlarm = (time) => setAlarm(Math.max(time - clock.aheadMs, RealDate.now()));
    this.#doors = {
      "/_test/sql": (sql) => storage.sql.exec(sql).toArray(),
      "/_test/elapse"(ms) {
        const elapsed = performance.now.bind(performance);
        performance.now = () => elapsed() + ms;
      },
      async "/_test/clock"(moved) {
        const alarmAt = await storage.getAlarm();
        clock = moved;
        if (alarmAt) await storage.setAlarm(alarmAt);
      },
    };
  }

  async fetch(request) {
    const door = this.#doors[new URL(request.url).pathname];
    if (!door) return super.fetch(request);
    try {
      return Response.json({ result: await door(await request.json()) });
    } catch ({ message }) {
      return Response.json({ error: message });
    }
  }
}

export default {
  fetch(request, environment, context) {
    const forwarded = environment.TEST_TRUSTS_PROXY && request.headers.get("x-forwarded-for");
    if (!forwarded) return worker.fetch(request, environment, context);
    const named = new Request(request);
    named.headers.set("cf-connecting-ip", forwarded.split(",").at(-1).trim());
    return worker.fetch(named, environment, context);
  },
};
