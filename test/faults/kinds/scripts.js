import { isFault, RECOVERY_MS, within } from "../client.js";
import { absent, inState } from "../compare.js";
import { upstreamRow } from "../upstream.js";

const STEP_MS = 10_000;
const REQUESTS = ["first", "second", "third", "last"];
/** `input.third` is the row that may need approval. */
const CODE = `const send = (key, step) => call(key, ["answer", input.id + "-" + step]);
await send("STEP", "first");
await Promise.all([call("OBJECT_MUTATE", ["db:script-" + input.id, "new", input.id]), send("STEP", "second")]);
await send(input.third, "third");
await send("STEP", "last");
return input.id;`;

/** Scripts of five writes. Some pause at the fourth, are approved, and are sent again. */
export class Scripts {
  /** `runs` has the receipt of each time that it was sent. */
  finished = [];
  callers = [
    [(id) => this.run(id), 200],
    [(id) => this.runWithApproval(id), 100],
  ];

  constructor(rig) {
    this.rig = rig;
  }

  async prepare() {
    const { client, upstream } = this.rig;
    for (const key of ["STEP", "HELD_STEP"])
      await client.setUp("DIR_PUT", upstreamRow(key, upstream, STEP_MS));
  }

  get hasSucceeded() {
    return [true, false].every((paused) => this.finished.some(({ runs }) => runs.length > 1 === paused));
  }

  send(input, round, token) {
    const { client, moments } = this.rig;
    const onSend = (server) => moments.emit("scripts", server);
    return client.callOnce(`${input.id} ${round}`, "SCRIPT_RUN", { code: CODE, input }, { token, onSend });
  }

  async run(id) {
    this.note(id, [], await this.send({ id, third: "STEP" }, 0));
  }

  async runWithApproval(id) {
    const { client, problems } = this.rig;
    // A token for each, since scripts that are cut short leave calls waiting, of which one token may have only so many.
    const terms = { scope: "row:STEP row:HELD_STEP row:OBJECT_MUTATE", approve: "row:HELD_STEP", uses: 100 };
    const { ok, result } = await client.call("TOKEN_MINT", terms);
    if (!ok) return;
    const runs = [];
    for (;;) {
      const answer = await this.send({ id, third: "HELD_STEP" }, runs.length, result.token);
      if (answer.ok && runs.length === 0) problems.push(`The script ${id} did not wait for approval.`);
      if (answer.error !== "approval_required") return this.note(id, runs, answer);
      runs.push(answer.script_receipt);
      if (!(await within(RECOVERY_MS, () => this.approve(answer.receipt), 50)))
        return problems.push(`The held call of the script ${id} never ended.`);
    }
  }

  /** Whether the call has ended. */
  async approve(id) {
    const { client } = this.rig;
    await client.post(`/api/receipts/${id}/approve`, {});
    const { ok, result } = await client.call("RECEIPT_GET", [id]);
    return ok && !["pending", "running"].includes(result.state);
  }

  note(id, runs, answer) {
    if (answer.result === id) this.finished.push({ id, runs: [...runs, answer.receipt] });
    else if (!isFault(answer))
      this.rig.problems.push(`The script ${id} failed for no fault: ${JSON.stringify(answer)}`);
  }

  async check({ receipts, all, none }) {
    const { finished } = this;
    const { timesSeen } = this.rig.upstream;
    const scripts = new Set(receipts.filter(({ key }) => key === "SCRIPT_RUN").map(({ id }) => id));
    const steps = receipts.filter(
      ({ key, parent }) => key?.endsWith("STEP") || (key === "OBJECT_MUTATE" && parent),
    );
    const done = new Map();
    for (const { parent, state } of steps) if (state === "ok") done.set(parent, (done.get(parent) ?? 0) + 1);
    const objects = await all("select content from objects where path like 'db:script-%'");
    const requests = finished.flatMap(({ id }) => REQUESTS.map((step) => `${id}-${step}`));
    none(
      "Scripts' steps that took effect twice",
      [...timesSeen].filter(([request, times]) => request.includes("-") && times > 1),
    );
    none("Acknowledged scripts' requests that were not sent", absent(requests, timesSeen.keys()));
    none(
      "Acknowledged scripts' objects that are missing",
      absent(
        finished.map(({ id }) => id),
        objects.map(({ content }) => content),
      ),
    );
    none(
      "Steps that are under no script",
      steps.filter(({ parent }) => !scripts.has(parent)),
    );
    none(
      "Acknowledged scripts without one receipt for each step",
      finished.filter(
        ({ runs }) => runs.reduce((sum, run) => sum + (done.get(run) ?? 0), 0) !== REQUESTS.length + 1,
      ),
    );
    return {
      acknowledged: finished.length,
      afterApproval: finished.filter(({ runs }) => runs.length > 1).length,
      interrupted: inState(receipts, "SCRIPT_RUN", "interrupted").length,
    };
  }
}
