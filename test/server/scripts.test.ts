import { expect, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { flowRow } from "../support/flows.js";
import { connectMcp } from "../support/mcp.js";
import { runScript, scriptRow, startShop } from "../support/scripts.js";
import { mint } from "../support/tokens.js";
import { leaseAs } from "../support/work.js";

test("a script pages and returns only its answer, by each spelling, with its calls' receipts under its own", async () => {
  const { server, sent } = await startShop();
  const agent = await mint(server, "row:ITEMS");
  const code = `const all = [];
    for (let page = input.from || 1, more = true; more; page++) {
      const { result, headers } = await call("ITEMS", { what: page }, { headers: true });
      all.push(...result);
      more = /next|\\|/.test(headers.link ?? "");
    }
    return all.filter((n) => n % 2);`;
  const answer = await runScript(agent, code, { from: 1 });
  expect(answer).toMatchObject({ ok: true, result: [11, 21, 31] });
  expect(sent()).toEqual(["items/1", "items/2", "items/3"]);
  const { receipts } = await agent.get(`/api/receipts?parent=${answer.receipt}`);
  expect(receipts).toMatchObject(Array(3).fill({ key: "ITEMS", actor: agent.id, state: "ok" }));

  expect(await agent.result("SCRIPT_RUN", code)).toEqual([11, 21, 31]);
  expect(await agent.result("SCRIPT_RUN", `${code}|{"from": 3}`)).toEqual([31]);
  expect(await agent.result("SCRIPT_RUN", 'return "|{}" + input.a|{"a": "|{}"}')).toBe("|{}|{}");
  const client = await connectMcp(server, { headers: agent.headers });
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain("SCRIPT_RUN");
  const { content } = await client.callTool({ name: "SCRIPT_RUN", arguments: { code, input: { from: 2 } } });
  expect(content[0].text).toBe("[21,31]");
  await verifiedChain(server);
});

test("calls under Promise.all run at once, up to the limit, and keep their order", async () => {
  let [open, most] = [0, 0];
  let release = () => {};
  const three = new Promise((resolve) => (release = resolve));
  const { server } = await startShop({ limits: { flow_parallel: 3 } }, async () => {
    most = Math.max(most, ++open);
    if (open === 3) release();
    await three;
    open--;
  });
  const code = 'return (await Promise.all([..."1234567"].map((n) => call("ITEMS", [n])))).map(([n]) => n)';
  expect((await runScript(server, code)).result).toEqual([10, 20, 30, 40, 50, 60, 70]);
  expect(most).toBe(3);
});

test("a failure gives its line and the calls already made, and one that is caught has its fields", async () => {
  const { server } = await startShop();
  const failed = await runScript(server, 'await call("NOTE", "a");\n\nawait call("ITEMS", "404");');
  expect(failed).toMatchObject({
    error: "upstream_error",
    status: 404,
    ran: true,
    line: 3,
    step: "ITEMS",
    calls: [
      { key: "NOTE", state: "ok", receipt: expect.stringMatching(/^inv_/) },
      { key: "ITEMS", state: "failed", receipt: failed.step_receipt },
    ],
  });
  expect((await server.get(`/api/receipts/${failed.receipt}`)).result.calls).toEqual(failed.calls);

  const long = await runScript(
    server,
    'await call("NOTE", "b");\nfor (let n = 0; n < 30; n++) await call("ECHO", "x");\nconsole.log("so far");\nnull.name;',
  );
  expect(long).toMatchObject({
    error: "invalid",
    line: 4,
    logs: ["so far"],
    calls: [{ key: "NOTE" }, { key: "ECHO", state: "ok", count: 30 }],
  });
  expect(await runScript(server, "\nreturn (;")).toMatchObject({ line: 2, ran: false, calls: [] });
  const caught = 'try { await call("ITEMZ") } catch (e) { return [e.error, e.did_you_mean[0]] }';
  expect((await runScript(server, caught)).result).toEqual(["unknown_key", "ITEMS"]);
});

test("a script that runs out of time still says which calls it made", async () => {
  const { server } = await startShop({ limits: { script_seconds: 4 } }, ({ url }) =>
    url.endsWith("slow") ? new Promise(() => {}) : undefined,
  );
  const code = 'await call("NOTE", "a");\nawait call("NOTE", "slow").catch(() => call("NOTE", "after"));';
  await server.putRow(scriptRow("SLOW", code, "none", { timeout_ms: 3000 }));
  // The engine's first start must not take the time that the first call needs.
  await Promise.all([runScript(server, "return 1"), runScript(server, "return 2")]);
  for (const answer of await Promise.all([runScript(server, code), server.dispatch({ key: "SLOW" })])) {
    expect(answer).toMatchObject({ error: "timeout", ran: true });
    expect(answer.calls.map(({ state }) => state)).toEqual(["ok", "failed"]);
  }
});

test("a script reaches only what its caller does, however it is called, and never sees a secret", async () => {
  const { server, sent } = await startShop();
  await server.putRow(scriptRow("SAVED", 'return call("NOTE", input.what)', "$1 = what"));
  await server.putRow(scriptRow("SAYS_READ", 'return call("NOTE", "x")', "none", { effect: "read" }));
  await server.putRow(flowRow("LENDS", "NOTE: lent > SAVED: inner"));
  const agent = await mint(server, "read rows:SAVED,LENDS");
  const write = { key: "SCRIPT_RUN", args: { code: 'return call("NOTE", "x")' } };
  for (const [caller, call] of [
    [agent, write],
    [agent, { key: "SCRIPT_RUN", body: 'return call("DISPATCH", { key: "NOTE", args: ["x"] })' }],
    [agent, { key: "SCRIPT_RUN", body: 'return call("VAULT_LIST")' }],
    [agent, { key: "SAVED", body: "x" }],
    [agent, { key: "LENDS" }],
    [await mint(server, "act except:row:SCRIPT_RUN"), write],
    [server, { key: "DISPATCH_READ", args: write }],
    [server, { key: "SAYS_READ" }],
  ])
    expect((await caller.dispatch(call)).error, JSON.stringify(call)).toBe("scope_mismatch");
  expect(sent()).toEqual(["note/lent"]);
  expect((await server.keyless.dispatch(write)).error).toBe("unauthorized");
  const reads = { key: "SCRIPT_RUN", args: { code: 'return call("ITEMS", "1")' } };
  expect(await agent.result("DISPATCH_READ", reads)).toEqual([10, 11]);
  const client = await connectMcp(server, { query: { allowed: "act except:row:NOTE" } });
  const unasked = await client.callTool({ name: "DISPATCH_ALLOWED", arguments: write });
  expect(unasked.content[0].text).toContain("not a row that the user has allowed");

  const writer = await mint(server, "act row:DIR_PUT");
  const { key: _, ...row } = scriptRow("MINE", "return 1");
  expect((await writer.request("PUT", "/api/directory/MINE", row)).error).toBe("scope_mismatch");
  const inLane = await mint(server, "row:ECHO", { ttl: 60 });
  const lane = await server.keyless.get(`/web/run/SCRIPT_RUN?body=return+1&share=${inLane.token}`);
  expect(lane.error).toBe("scope_mismatch");

  const stored = await runScript(
    server,
    'await call("VAULT_SET", { name: "NEW", value: "a-new-secret-value" })',
  );
  expect(stored.ok).toBe(true);
  expect((await server.get(`/api/receipts/${stored.receipt}`)).http.text).not.toContain("a-new-secret");
  const failsFirst = 'console.log(input.value); null.name; await call("vault_set", input)';
  const receiptOf = async (caller) =>
    server.get(`/api/receipts/${(await runScript(caller, failsFirst, { value: "never-stored" })).receipt}`);
  expect((await receiptOf(server)).http.text).not.toContain("never-stored");
  expect((await receiptOf(agent)).args.code).toBe(failsFirst);
});

test("a script spends no use itself, counts against a rate, and needs a token that can still make calls", async () => {
  const { server } = await startShop();
  const once = await mint(server, "row:ITEMS", { uses: 1 });
  const twice = await runScript(once, 'await call("ITEMS", "1"); await call("ITEMS", "2");');
  expect(twice).toMatchObject({ error: "token_exhausted", calls: [{ state: "ok" }, { state: "refused" }] });
  expect((await runScript(once, "return 1")).error).toBe("token_exhausted");

  const slow = await mint(server, "row:ITEMS", { rate: 3 });
  expect((await runScript(slow, 'return call("ITEMS", "1")')).ok).toBe(true);
  expect((await runScript(slow, "return 1")).ok).toBe(true);
  expect((await runScript(slow, "return 1")).error).toBe("rate_limited");

  const acceptance = [{ call: "ECHO", args: ["fine"] }];
  await server.result("TASK_CREATE", { objective: "Count", capabilities: ["ITEMS"], acceptance });
  const { client: worker } = await leaseAs(server);
  expect((await runScript(worker, 'return call("ITEMS", "1")')).result).toEqual([10, 11]);
  expect((await runScript(worker, 'return call("NOTE", "1")')).error).toBe("scope_mismatch");
});

test("a script row gets its arguments by name, and no value of a flow or a task becomes code", async () => {
  const { server } = await startShop();
  const code = 'return input.name + " has $" + input.count * 2 + ", not $1 or $NAME"';
  await server.putRow(scriptRow("SAY", code, "$1 = name $2 = count (integer)"));
  expect(await server.result("SAY", "`+1+`|2")).toBe("`+1+` has $4, not $1 or $NAME");

  await server.putRow(flowRow("PASSES", 'SCRIPT_RUN: return input.name | {"name": "$1"}', "$1 = name"));
  expect(await server.result("PASSES", '"+1+"')).toBe('"+1+"');
  const { key: _, ...mixes } = flowRow("MIXES", "SCRIPT_RUN: return '$1'", "$1 = name");
  expect((await server.request("PUT", "/api/directory/MIXES", mixes)).message).toContain("would run as code");

  const task = (args) =>
    server.dispatch({
      key: "TASK_CREATE",
      args: { objective: "T", evidence_required: ["n"], acceptance: [{ call: "SCRIPT_RUN", args }] },
    });
  expect((await task({ code: "return $evidence.n" })).message).toContain("would run as code");
  expect((await task({ code: "return input.n", input: { n: "$evidence.n" } })).ok).toBe(true);
});

test("a task's test that is a script shows its worker no hidden test", async () => {
  const { server } = await startShop();
  const code = 'throw JSON.stringify((await call("WORK_GET", [input.id])).task.acceptance)';
  const { task } = await server.result("TASK_CREATE", {
    objective: "T",
    evidence_required: ["id"],
    acceptance: [
      { call: "SCRIPT_RUN", args: { code, input: { id: "$evidence.id" } } },
      { call: "ECHO", args: ["the-hidden-answer"], hidden: true },
    ],
  });
  const { client: worker } = await leaseAs(server);
  const { task_id } = task;
  const { http } = await worker.dispatch({
    key: "WORK_SUBMIT",
    args: { task_id, evidence: { id: task_id } },
  });
  expect(http.text).toContain("JSON.stringify");
  expect(http.text).not.toContain("the-hidden-answer");
});
