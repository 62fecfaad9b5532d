import { upstreamRow } from "../upstream.js";
import { checkWrites, LOGS } from "./writes-checks.js";

const LONG_CHARS = 140_000;
/** The disk is in memory. */
const MOST_LONG_CALLS = 250;
/** Past so many, imports thin out, since each new server reads the whole directory. */
const STEADY_IMPORTS = 100;
const TOKEN_USES = 3;

/** Plain calls, and writes of objects, rows, tokens and tasks. It notes all that the servers acknowledge. */
export class Writes {
  told = { lines: [], pairs: [], tokens: [], keys: [], tasks: [], completed: [] };
  longCalls = 0;
  callers = [
    this.crowd,
    this.append,
    this.append,
    this.writeRows,
    this.useToken,
    this.once,
    this.work,
    this.misbehave,
    this.echoLong,
  ].map((send) => [send.bind(this), send === this.crowd ? 30 : 200]);

  constructor({ client, servers, upstream, random, problems, plainTasksOn }) {
    Object.assign(this, { client, servers, upstream, random, problems, plainTasksOn });
  }

  async prepare() {
    await this.client.setUp("DIR_PUT", upstreamRow("UPSTREAM", this.upstream));
    for (const path of LOGS) await this.client.setUp("OBJECT_MUTATE", [path, "new", ""]);
  }

  get hasSucceeded() {
    const { lines, pairs, tokens, completed, keys } = this.told;
    const repeats = keys.filter(({ answers }) => answers.some(({ ok, repeated }) => ok && repeated));
    return [lines, pairs, tokens, completed, repeats].every((done) => done.length > 0);
  }

  /** Enough at once that they share commits. */
  crowd(id) {
    return Promise.all(Array.from({ length: 12 }, () => this.client.call("ECHO", [id])));
  }

  /** A Durable Object stores it in parts, and verifying the chain reads them all. */
  async echoLong(id) {
    if (this.random.below(5) > 0 || this.longCalls >= MOST_LONG_CALLS) return;
    this.longCalls++;
    await this.client.call("ECHO", [id.padEnd(LONG_CHARS, id)]);
  }

  async append(id) {
    const path = this.random.pick(LOGS);
    const { ok, result } = await this.client.call("OBJECT_READ", [path]);
    if (
      ok &&
      (await this.client.call("OBJECT_MUTATE", [path, result.current_hash, `${result.content}${id}\n`])).ok
    )
      this.told.lines.push(id);
  }

  async writeRows(id) {
    if (this.random.below(this.told.pairs.length + 1) > STEADY_IMPORTS) return;
    const pair = `PAIR_${id.toUpperCase()}`;
    const rows = ["A", "B"].map((half) => upstreamRow(`${pair}_${half}`, this.upstream));
    if ((await this.client.call("DIR_IMPORT", { rows })).ok) this.told.pairs.push(pair);
  }

  async useToken(id) {
    const { ok, result } = await this.client.call("TOKEN_MINT", { scope: "row:ECHO", uses: TOKEN_USES });
    if (!ok) return;
    this.told.tokens.push(result.id);
    await Promise.all(Array.from({ length: TOKEN_USES + 1 }, () => this.client.call("ECHO", [id], result)));
  }

  /** Sends one call twice at once under an idempotency key. The checks send it again. */
  async once(id) {
    const send = (server) =>
      this.client.call("UPSTREAM", ["answer", id], { headers: { "idempotency-key": id }, server });
    this.told.keys.push({ id, send, answers: await Promise.all([send(), send()]) });
  }

  async work(id) {
    const machine = this.plainTasksOn;
    const task = { task_id: id, objective: id, machine, acceptance: [{ call: "ECHO", args: ["fine"] }] };
    if ((await this.client.post("/api/work/task", task)).ok) this.told.tasks.push(id);
    const lease = async () => {
      const { task, lease_token } = await this.client.post("/api/work/lease", {
        agent: "harness",
        machines: [machine ?? ""],
      });
      if (!task) return;
      const submitted = await this.client.post(`/api/work/task/${task.task_id}/submit`, {
        lease_token,
        evidence: { id },
      });
      if (submitted.accepted) this.told.completed.push(task.task_id);
    };
    await Promise.all([lease(), lease()]);
  }

  async misbehave(id) {
    const manner = this.random.pick(["hang", "drop", "cut"]);
    if ((await this.client.call("UPSTREAM", [manner, id])).ok)
      this.problems.push(`A call succeeded though its upstream was told to ${manner}.`);
  }

  async check(stored) {
    const { told, upstream, servers } = this;
    await checkWrites({ ...stored, told, upstream, servers });
    return Object.fromEntries(Object.entries(told).map(([name, { length }]) => [name, length]));
  }
}
