import { setTimeout as sleep } from "node:timers/promises";

/** Longer than a call may wait for another node's refresh. */
const PATIENCE_MS = 45_000;
/** How long anything has to work again after a fault. */
export const RECOVERY_MS = 60_000;

/** A call that loses the database is `internal` if that is back in time to take its receipt. */
export const isFault = ({ error }) => error === "unavailable" || error === "internal";

/** Whether it came to hold in time. */
export async function within(ms, holds, everyMs = 2) {
  for (const end = Date.now() + ms; Date.now() < end; await sleep(everyMs)) if (await holds()) return true;
  return false;
}

/** Sends requests to any server that is up, and notes each receipt that it is given. */
export class Client {
  /** Whether each call succeeded, or undefined if its answer left that open. */
  receipts = new Map();
  counts = { succeeded: 0, failed: 0, unavailable: 0, unanswered: 0 };

  constructor({ servers, ownerKey, random, problems }) {
    Object.assign(this, { servers, ownerKey, random, problems });
  }

  async anyServer() {
    await within(RECOVERY_MS, () => this.servers.some(({ url }) => url), 10);
    return this.random.pick(this.servers.filter(({ url }) => url));
  }

  /** Gives `{}` if no answer came. `onSend` is told which server is asked. */
  async post(path, body, { token, headers, server, onSend } = {}) {
    server ??= await this.anyServer();
    onSend?.(server);
    try {
      const response = await fetch(server.url + path, {
        method: "POST",
        headers: {
          ...(token ? { authorization: `Bearer ${token}` } : { "x-terminal-key": this.ownerKey }),
          ...headers,
        },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(PATIENCE_MS),
      });
      const answer = await response.json();
      // Neither a call that waits nor a database that is unavailable promises how the call ends.
      const isOpen = ["unavailable", "approval_required"].includes(answer.error);
      if (answer.receipt) this.receipts.set(answer.receipt, isOpen ? undefined : answer.ok);
      if (answer.ok) server.successes++;
      this.counts[answer.ok ? "succeeded" : answer.error === "unavailable" ? "unavailable" : "failed"]++;
      return answer;
    } catch (error) {
      if (error.name === "TimeoutError")
        this.problems.push(`No answer came to ${JSON.stringify(body).slice(0, 200)}.`);
      this.counts.unanswered++;
      return {};
    }
  }

  call(key, args, options) {
    return this.post("/api/dispatch", { key, args }, options);
  }

  /** The result of a call that is made before the faults begin. */
  async setUp(key, args) {
    const answer = await this.call(key, args);
    if (!answer.ok) throw new Error(`The traffic could not be set up: ${JSON.stringify(answer)}`);
    return answer.result;
  }

  /** Repeats a call under one idempotency key, as a careful caller would, until an answer says how it ended. */
  async callOnce(name, key, args, options) {
    let answer;
    const hasEnded = async () => {
      answer = await this.call(key, args, { ...options, headers: { "idempotency-key": name } });
      return isFault(answer) ? answer.receipt || answer.away : "ok" in answer;
    };
    if (!(await within(RECOVERY_MS, hasEnded, 50)))
      this.problems.push(`${key} never said how ${name} ended: ${JSON.stringify(answer)}`);
    return answer;
  }
}
