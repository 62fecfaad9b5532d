import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 30_000;
const LONG_CHARS = 140_000;
/** As many as leave room on the small disk. */
const MOST_LONG_CALLS = 250;
export const TOKEN_USES = 3;
export const LOGS = ["db:log-a", "db:log-b"];

const row = (key, upstream) => ({
  key,
  type: "http",
  target: `POST ${upstream.url}/$1/$2`,
  timeout_ms: 500,
  content:
    "# WHAT: Call the harness's upstream.\n# ARGS: $1 = manner - how it behaves\n#   $2 = id - names the request\n",
});

/** Sends each kind of call to any server that is up, and notes all that the servers acknowledge. */
export class Traffic {
  told = { receipts: new Map(), lines: [], pairs: [], tokens: [], keys: [], tasks: [], completed: [] };
  counts = { succeeded: 0, failed: 0, unavailable: 0, unanswered: 0 };
  serial = 0;
  longCalls = 0;

  constructor({ servers, ownerKey, upstream, random, problems }) {
    Object.assign(this, { servers, ownerKey, upstream, random, problems });
  }

  /** Gives `{}` if no answer came. */
  async post(path, body, { token, headers, server } = {}) {
    server ??= this.random.pick(this.servers.filter(({ url }) => url));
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
      // An answer that the database is unavailable promises nothing about how the call ended.
      if (answer.receipt)
        this.told.receipts.set(answer.receipt, answer.error === "unavailable" ? undefined : answer.ok);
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

  async prepare() {
    const answers = [await this.call("DIR_PUT", row("UPSTREAM", this.upstream))];
    for (const path of LOGS) answers.push(await this.call("OBJECT_MUTATE", [path, "new", ""]));
    const refusal = answers.find(({ ok }) => !ok);
    if (refusal) throw new Error(`The traffic could not be set up: ${JSON.stringify(refusal)}`);
  }

  /** Gives a function that stops it. */
  start() {
    let running = true;
    const kinds = [
      this.crowd,
      this.append,
      this.append,
      this.writeRows,
      this.useToken,
      this.once,
      this.work,
      this.misbehave,
      this.echoLong,
    ];
    const callers = kinds.map(async (kind) => {
      while (running) {
        if (this.servers.some(({ url }) => url)) await kind.call(this, `n${++this.serial}`);
        await sleep(this.random.below(kind === this.crowd ? 30 : 200));
      }
    });
    return () => {
      running = false;
      return Promise.all(callers);
    };
  }

  /** A run in which one kind never succeeded would prove nothing about it. */
  get hasDoneEveryKind() {
    const { lines, pairs, tokens, completed, keys } = this.told;
    const repeats = keys.filter(({ answers }) => answers.some(({ ok, repeated }) => ok && repeated));
    return [lines, pairs, tokens, completed, repeats].every((done) => done.length > 0);
  }

  /** Enough at once that they share commits. */
  crowd(id) {
    return Promise.all(Array.from({ length: 12 }, () => this.call("ECHO", [id])));
  }

  /** A Durable Object stores it in parts, and verifying the chain reads them all. */
  async echoLong(id) {
    if (this.random.below(5) > 0 || this.longCalls >= MOST_LONG_CALLS) return;
    this.longCalls++;
    await this.call("ECHO", [id.padEnd(LONG_CHARS, id)]);
  }

  async append(id) {
    const path = this.random.pick(LOGS);
    const { ok, result } = await this.call("OBJECT_READ", [path]);
    if (ok && (await this.call("OBJECT_MUTATE", [path, result.current_hash, `${result.content}${id}\n`])).ok)
      this.told.lines.push(id);
  }

  async writeRows(id) {
    const pair = `PAIR_${id.toUpperCase()}`;
    const rows = ["A", "B"].map((half) => row(`${pair}_${half}`, this.upstream));
    if ((await this.call("DIR_IMPORT", { rows })).ok) this.told.pairs.push(pair);
  }

  async useToken(id) {
    const { ok, result } = await this.call("TOKEN_MINT", { scope: "row:ECHO", uses: TOKEN_USES });
    if (!ok) return;
    this.told.tokens.push(result.id);
    await Promise.all(Array.from({ length: TOKEN_USES + 1 }, () => this.call("ECHO", [id], result)));
  }

  /** Sends one call twice at once under an idempotency key. The checks send it again. */
  async once(id) {
    const send = (server) =>
      this.call("UPSTREAM", ["answer", id], { headers: { "idempotency-key": id }, server });
    this.told.keys.push({ id, send, answers: await Promise.all([send(), send()]) });
  }

  async work(id) {
    const task = { task_id: id, objective: id, acceptance: [{ call: "ECHO", args: ["fine"] }] };
    if ((await this.post("/api/work/task", task)).ok) this.told.tasks.push(id);
    const lease = async () => {
      const { task, lease_token } = await this.post("/api/work/lease", { agent: "harness" });
      if (!task) return;
      const submitted = await this.post(`/api/work/task/${task.task_id}/submit`, {
        lease_token,
        evidence: { id },
      });
      if (submitted.accepted) this.told.completed.push(task.task_id);
    };
    await Promise.all([lease(), lease()]);
  }

  async misbehave(id) {
    const manner = this.random.pick(["hang", "drop", "cut"]);
    if ((await this.call("UPSTREAM", [manner, id])).ok)
      this.problems.push(`A call succeeded though its upstream was told to ${manner}.`);
  }
}
