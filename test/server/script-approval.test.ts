import fc from "fast-check";
import { expect, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { clientOf } from "../support/client.js";
import { flowRow } from "../support/flows.js";
import { eventually } from "../support/mcp.js";
import { runScript, scriptRow, startShop } from "../support/scripts.js";
import { restart, secondNode } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

async function setUp(settings, beforeAnswer) {
  const { server, sent } = await startShop(settings, beforeAnswer);
  const agent = await mint(server, "act row:VAULT_SET", { approve: "destructive" });
  const decide = (id, decision = "approve") => server.request("POST", `/api/receipts/${id}/${decision}`);
  const pending = async () =>
    (await server.get("/api/receipts?outcome=pending")).receipts.map(({ id }) => id);
  return { server, sent, agent, decide, pending };
}

test("a script pauses at a held call, and sent again goes on without repeating anything, after a restart too", async () => {
  const { server, sent, agent, decide, pending } = await setUp();
  const code = `const noted = await call("NOTE", \`\${Date.now()}-\${Math.random()}\`);
    const missing = await call("ITEMS", "404").catch((error) => error.status);
    const wiped = await call("WIPE", "a").catch(() => call("NOTE", "caught"));
    await call("NOTE", "after");
    return [noted.count, missing, wiped.wipe];`;
  const held = await runScript(agent, code);
  expect(held.http.status).toBe(202);
  expect(held).toMatchObject({ error: "approval_required", ran: true, line: 3, state: "pending" });
  expect(held.calls.map(({ state }) => state)).toEqual(["ok", "failed", "pending"]);
  const early = await runScript(agent, code);
  expect(early).toMatchObject({ error: "approval_required", ran: false, receipt: held.receipt });
  expect(await pending()).toEqual([held.receipt]);
  expect(sent()).toHaveLength(2);

  await decide(held.receipt);
  expect(await agent.result("RECEIPT_WAIT", held.script_receipt)).toMatchObject({ state: "ok", key: "WIPE" });
  expect((await server.dispatch({ replay: held.script_receipt })).message).toContain("only its own caller");
  const again = await restart(server);
  const done = await runScript(clientOf(again.url, agent.headers), code);
  expect(done.result).toEqual([1, 404, "a"]);
  expect(sent().slice(1)).toEqual(["items/404", "wipe/a", "note/after"]);
  expect((await again.get(`/api/receipts/${done.receipt}`)).repairs).toBe(early.script_receipt);
  await verifiedChain(again);

  // It has ended, so the same code is now a new job.
  expect((await runScript(clientOf(again.url, agent.headers), code)).receipt).not.toBe(held.receipt);
  expect(sent()).toHaveLength(6);
});

test("calls made together wait together, equal ones too, and a denial is thrown into the script", async () => {
  const { sent, agent, decide, pending } = await setUp({ limits: { flow_parallel: 2 } });
  const code = `const calls = [..."aabc"].map((what) => call("WIPE", what));
    return (await Promise.allSettled([...calls, call("NOTE", "n")])).map((one) => one.reason?.error ?? "done");`;
  const { calls } = await runScript(agent, code);
  expect(await pending()).toHaveLength(4);
  for (const index of [0, 1]) await decide(calls[index].receipt);
  await decide(calls[2].receipt, "deny");
  expect((await runScript(agent, code)).receipt).toBe(calls[3].receipt);
  await decide(calls[3].receipt);
  expect((await runScript(agent, code)).result).toEqual(["done", "done", "denied", "done", "done"]);
  expect(sent()).toEqual(["note/n", "wipe/a", "wipe/a", "wipe/c"]);
});

test("a paused script is no failure in statistics, lists or metrics, however it was sent", async () => {
  const { server, agent } = await setUp();
  await server.putRow(scriptRow("SAVED", 'await call("WIPE", "saved");'));
  const calls = [
    { key: "SCRIPT_RUN", args: { code: 'await call("WIPE", "plain");' } },
    { key: "DISPATCH", args: { key: "SCRIPT_RUN", args: { code: 'await call("WIPE", "wrapped");' } } },
    { key: "SAVED", args: {} },
    { key: "SCRIPT_RUN", args: { code: 'await call("SAVED"); return "nested";' } },
  ];
  for (const call of calls) {
    const { script_receipt } = await agent.dispatch(call);
    expect(await server.get(`/api/receipts/${script_receipt}`)).toMatchObject({
      error: "approval_required",
      paused: true,
    });
  }
  const { receipt } = await runScript(agent, 'throw new Error("broken");');
  expect((await server.get("/api/receipts?counted=failures")).receipts).toMatchObject([{ id: receipt }]);
  expect(await server.result("AUDIT_STATS", {})).toMatchObject({ failures: 1 });
  expect((await server.get("/metrics")).http.text.match(/state="failed"} \d+/g)).toEqual([
    'state="failed"} 1',
  ]);
  await verifiedChain(server);
});

test("a paused script that fails with no further call is not started afresh under the same idempotency key", async () => {
  const { sent, agent, decide } = await setUp();
  const code = 'await call("NOTE", "before"); await call("WIPE", "a");';
  await decide((await runScript(agent, code)).receipt, "deny");
  const resume = () => runScript(agent, code, {}, { "idempotency-key": "resume" });
  const { receipt } = await resume();
  expect(await resume()).toMatchObject({ error: "denied", ran: false, receipt, repeated: true });
  expect(sent()).toEqual(["note/before"]);
});

test("more held calls than a token may have wait in turns", async () => {
  const { sent, agent, decide, pending } = await setUp({ limits: { pending_calls_per_token: 2 } });
  const code = 'return (await Promise.all([..."abcde"].map((what) => call("WIPE", what)))).length';
  let answer = await runScript(agent, code);
  for (let round = 0; round < 5 && answer.error === "approval_required"; round++) {
    for (const id of await pending()) await decide(id);
    answer = await runScript(agent, code);
  }
  expect(answer.result).toBe(5);
  expect(sent().sort()).toEqual([..."abcde"].map((what) => `wipe/${what}`));
});

test("of repeats that come together, on any node, one goes on, and another caller's is a script of its own", async () => {
  let release = () => {};
  const released = new Promise((resolve) => (release = resolve));
  const { server, sent, agent, decide } = await setUp({}, ({ url }) => url.endsWith("after") && released);
  const code = 'await call("NOTE", "before"); await call("WIPE", "a"); await call("NOTE", "after");';
  await decide((await runScript(agent, code)).receipt);
  const other = await mint(server, "row:ECHO");
  expect((await runScript(other, code)).error).toBe("scope_mismatch");

  const elsewhere = clientOf((await secondNode(server)).url, agent.headers);
  let refused = 0;
  const answers = await Promise.all(
    [agent, elsewhere, agent, elsewhere].map(async (client) => {
      const answer = await runScript(client, code);
      if (++refused === 3) release();
      return answer.error ?? "ok";
    }),
  );
  expect(answers.sort()).toEqual(["exists", "exists", "exists", "ok"]);
  expect(sent()).toEqual(["note/before", "wipe/a", "note/after"]);
});

test("a script whose caller hangs up while it goes on is not started afresh", async () => {
  const hangUp = new AbortController();
  const { server, sent, agent, decide } = await setUp({}, ({ url }) =>
    url.endsWith("slow") ? new Promise(() => hangUp.abort()) : undefined,
  );
  const code = `await call("NOTE", "before"); await call("WIPE", "a");
    return call("NOTE", "slow").catch((error) => error.error);`;
  await decide((await runScript(agent, code)).receipt);
  const body = JSON.stringify({ key: "SCRIPT_RUN", args: { code } });
  const { headers } = agent;
  await expect(
    fetch(`${server.url}/api/dispatch`, { method: "POST", headers, body, signal: hangUp.signal }),
  ).rejects.toThrow();
  await eventually(async () => (await runScript(agent, code)).result).toBe("cancelled");
  expect(sent()).toEqual(["note/before", "wipe/a", "note/slow"]);
});

test("whatever a script's shape and the order of approvals, each of its calls runs once", async () => {
  const { sent, agent, decide, pending } = await setUp({ limits: { flow_parallel: 2 } });
  const keys = fc.array(fc.constantFrom("NOTE", "WIPE"), { minLength: 1, maxLength: 3 });
  const code = `return Promise.all(input.lanes.map(async (keys, lane) => {
    const done = [];
    for (const key of keys) done.push((await call(key, [lane, done.length, Math.random()].join("-")))[key.toLowerCase()]);
    return done;
  }));`;
  const property = fc.asyncProperty(fc.array(keys, { maxLength: 4 }), fc.nat(), async (lanes, pick) => {
    const before = sent().length;
    let answer = await runScript(agent, code, { lanes });
    while (answer.error === "approval_required") {
      const ids = await pending();
      await decide(ids[pick % ids.length]);
      answer = await runScript(agent, code, { lanes });
    }
    const expected = lanes.flatMap((keys, lane) =>
      keys.map((key, index) => `${key.toLowerCase()}/${answer.result[lane][index]}`),
    );
    expect(sent().slice(before).sort()).toEqual(expected.sort());
  });
  await fc.assert(property, { seed: 7, numRuns: 8, endOnFailure: true });
});

test("a saved script is asked about call by call, within another script too, but a flow that it stops has failed", async () => {
  const { server, sent, agent, decide } = await setUp();
  const inner = 'await call("NOTE", input.what); return (await call("WIPE", input.what)).wipe;';
  await server.putRow(scriptRow("CLEAN", inner, "$1 = what", { effect: "destructive" }));
  const code = 'await call("NOTE", "outer"); return [await call("CLEAN", "a"), await call("CLEAN", "a")];';
  await decide((await runScript(agent, code)).receipt);
  await decide((await runScript(agent, code)).receipt);
  expect((await runScript(agent, code)).result).toEqual(["a", "a"]);
  expect(sent()).toEqual(["note/outer", "note/a", "wipe/a", "note/a", "wipe/a"]);

  await server.putRow(flowRow("TIDY", "NOTE: first > CLEAN: b", "none", { effect: "write" }));
  await server.request("PATCH", "/api/directory/CLEAN", {
    expected_hash: (await server.get("/api/directory/CLEAN")).hash,
    effect: "write",
  });
  const stopped = await agent.dispatch({ key: "TIDY" });
  expect(stopped).toMatchObject({ error: "approval_required", step: "CLEAN" });
  expect(stopped.fix).not.toContain("again");
  expect(await agent.result("RECEIPT_WAIT", `${stopped.receipt}|0`)).toMatchObject({ key: "WIPE" });
});

test("a script whose earlier answers are lost, or that was edited, says so and makes no call", async () => {
  const { server, sent, agent, decide } = await setUp();
  const mints =
    'const { token } = await call("TOKEN_MINT", "read"); await call("WIPE", "a"); await call("NOTE", token);';
  await decide((await runScript(agent, mints)).receipt);
  expect(await runScript(agent, mints)).toMatchObject({
    ran: false,
    message: expect.stringContaining("the answer of TOKEN_MINT was not kept whole"),
  });

  const { hash } = await server.putRow(
    scriptRow("JOB", 'await call("NOTE", "old"); await call("WIPE", "b");'),
  );
  await decide((await agent.dispatch({ key: "JOB" })).receipt);
  await server.putRow({ ...scriptRow("JOB", 'await call("NOTE", "new");'), expected_hash: hash });
  expect((await agent.dispatch({ key: "JOB" })).message).toContain("it has been changed");
  expect(sent()).toEqual(["wipe/a", "note/old", "wipe/b"]);
});

test("a script anywhere beneath a flow does not pause, so nothing has the flow sent again", async () => {
  const { server, sent, agent, decide, pending } = await setUp();
  await server.putRow(scriptRow("INNER", 'return call("WIPE", "a")'));
  await server.putRow(scriptRow("OUTER", 'return call("INNER")'));
  await server.putRow(flowRow("NESTS", "NOTE: first > OUTER:"));
  await server.putRow(flowRow("HANDS_ON", "NOTE: first > DISPATCH: INNER"));
  const asker = await mint(server, "act", { approve: "row:WIPE" });
  for (const [caller, key] of [
    [agent, "NESTS"],
    [asker, "HANDS_ON"],
  ]) {
    const stopped = await runScript(caller, `return call("${key}")`);
    expect(stopped.error).toBe("approval_required");
    expect(stopped.script_receipt).toBeUndefined();
    expect(stopped.fix).not.toContain("again");
  }
  for (const id of await pending()) await decide(id, "deny");
  expect(sent()).toEqual(["note/first", "note/first"]);
});

test("scripts side by side within another each get their own held call", async () => {
  const { server, sent, agent, decide, pending } = await setUp();
  await server.putRow(scriptRow("INNER", 'await call("WIPE", "a")'));
  const code = 'await Promise.all([call("INNER"), call("INNER")])';
  await runScript(agent, code);
  for (const id of await pending()) await decide(id);
  expect((await runScript(agent, code)).ok).toBe(true);
  expect(sent()).toEqual(["wipe/a", "wipe/a"]);
});

test("a script that goes on gets the answers that it would have had, and its secrets stay off the record", async () => {
  const { server, decide } = await setUp();
  const agent = await mint(server, "act row:VAULT_SET", { approve: "row:RECEIPT_REPLAY" });
  const code = `await call("VAULT_SET", { name: "NEW", value: input.secret });
    await call("VAULT_SET", "OTHER|another-secret-value");
    const page = await call("ITEMS", "1", { headers: true });
    const exact = await call("SCRIPT_RUN", "return { z: 12345678901234567890n, a: 1 }");
    const wiped = await call("RECEIPT_REPLAY", [input.earlier]);
    return [page.headers.link, Object.entries(exact).join(), wiped.wipe];`;
  const { receipt: earlier } = await agent.dispatch({ key: "WIPE", body: "a" });
  const input = { secret: "a-new-secret-value", earlier };
  const held = await runScript(agent, code, input);
  await decide(held.receipt);
  expect((await agent.result("RECEIPT_WAIT", held.receipt)).next).toContain("send the script again");
  const done = await runScript(agent, code, input);
  expect(done.result).toEqual(['</items/2>; rel="next"', "z,12345678901234567890,a,1", "a"]);
  for (const id of [held.script_receipt, done.receipt])
    expect((await server.get(`/api/receipts/${id}`)).http.text).not.toContain("secret-value");
});

test("a script that can only read stays so when it is approved, and does not take over one that can write", async () => {
  const { server, sent, agent, decide } = await setUp();
  const code = 'await call("NOTE", "before"); await call("WIPE", "a"); await call("NOTE", "after");';
  const asRead = { key: "DISPATCH_READ", args: { key: "SCRIPT_RUN", args: { code } } };
  const asker = await mint(server, "act", { approve: "row:SCRIPT_RUN" });
  expect((await decide((await asker.dispatch(asRead)).receipt)).failure.error).toBe("scope_mismatch");

  const key = { "idempotency-key": "first" };
  const held = await runScript(agent, code, {}, key);
  await decide(held.receipt);
  expect((await agent.dispatch(asRead)).fix).toContain("Send the script itself");
  expect(await runScript(agent, code, {}, key)).toMatchObject({
    receipt: held.receipt,
    fix: expect.stringContaining("new Idempotency-Key"),
  });
  expect((await runScript(agent, code)).ok).toBe(true);
  expect(sent()).toEqual(["note/before", "wipe/a", "note/after"]);
});

test("a paused script is kept for as long as its call may wait", async () => {
  const { server, sent, agent, decide } = await setUp({ limits: { approval_seconds: 7 * 86_400 } });
  const code = 'await call("NOTE", "before"); await call("WIPE", "a");';
  await decide((await runScript(agent, code)).receipt);
  await runSql(
    server.storage,
    `update paused_scripts set at = '${new Date(Date.now() - 2 * 86_400_000).toISOString()}'`,
  );
  expect((await runScript(agent, code)).ok).toBe(true);
  expect(sent()).toEqual(["note/before", "wipe/a"]);
});
