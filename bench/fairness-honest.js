// The honest caller. It has a process to itself, or the time that the hostile one takes to send would count as its waits.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Caller } from "./fairness-cases.js";
import { asOwner, OWNER_KEY } from "./harness.js";

const ATTACK_MS = 2500;
/** How long the last calls have to be answered. */
const GRACE_MS = 1000;

const [url, kind] = process.argv.slice(2);
const caller = new Caller({ url }, new AbortController().signal);
process.once("disconnect", () => process.exit());

const KINDS = {
  async echo() {
    const { token } = await asOwner({ url }, "TOKEN_MINT", { scope: "row:ECHO" });
    return { everyMs: 10, call: () => caller.dispatch(token, '{"key":"ECHO","body":"hello"}') };
  },
  author: () => ({
    everyMs: 50,
    call: (n) =>
      caller.send(
        "PUT",
        `/api/articles/note-${n + 100}`,
        { "x-terminal-key": OWNER_KEY },
        JSON.stringify({ title: "Note", markdown: `Note ${n}.` }),
      ),
  }),
};

const { call, everyMs } = await KINDS[kind]();
for (let count = 1; count <= 20; count++) await call(-count);
process.send("ready");
await once(process, "message");

// It calls on a schedule, without waiting for answers: a caller that waited would count a long stall only once.
const calls = [];
const answers = [];
for (const end = performance.now() + ATTACK_MS; performance.now() < end; await sleep(everyMs)) {
  const each = { sent: performance.now() };
  answers.push(
    call(calls.push(each)).then((status) => Object.assign(each, { status, at: performance.now() })),
  );
}
await Promise.race([Promise.all(answers), sleep(GRACE_MS)]);
process.send({
  waits: calls.map(({ sent, at = performance.now() }) => at - sent),
  failed: calls.filter(({ status }) => !(status < 300)).length,
});
