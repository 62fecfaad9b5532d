import { expect, test } from "vitest";
import { flowRow, startFlows } from "../support/flows.js";
import { storedText } from "../support/stored-text.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

test("a flow lends its steps and nothing else, and its caller sees only their outcomes", async () => {
  const { server } = await startFlows();
  await server.putRow(
    flowRow(
      "COUNT",
      "D1_QUERY: SELECT 'private' AS note, 7 AS n > ECHO: $PREV[0].note > MERGE: done=yes",
      "none",
      { sensitive: false },
    ),
  );
  await server.putRow(flowRow("PICK", "{ DISPATCH: $1 | SELECT 1 }", "$1 = key"));
  await server.putRow(flowRow("TEST", "DIR_TEST: D1_QUERY"));
  const agent = await mint(server, "rows:COUNT,PICK,TEST", { uses: 10 });
  const { result, receipt } = await agent.dispatch({ key: "COUNT" });
  expect([result, (await agent.get("/api/tokens/self")).uses_left]).toEqual([{ done: "yes" }, 9]);
  for (const call of [
    { key: "D1_QUERY", body: "SELECT 1" },
    { key: "PICK", body: "D1_QUERY" },
    { key: "TEST" },
  ]) {
    expect((await agent.dispatch(call)).error, call.key).toBe("scope_mismatch");
  }
  const { children } = await agent.get(`/api/receipts/${receipt}`);
  expect(children).toHaveLength(2);
  for (const id of children) {
    const step = await agent.get(`/api/receipts/${id}`);
    expect([step.state, step.http.text.includes("private")]).toEqual(["ok", false]);
    for (const call of [{ key: "RECEIPT_READ", body: id }, { replay: id }])
      expect((await agent.dispatch(call)).error).toBe("not_found");
    expect(await server.get(`/api/receipts/${id}`)).toMatchObject({ actor: agent.id, lent_by: "owner" });
  }
  await server.putRow(
    flowRow("LEAK", "D1_QUERY: SELECT 'private' AS k > DIR_GET: $PREV[0].k", "none", { sensitive: false }),
  );
  expect((await (await mint(server, "row:LEAK")).dispatch({ key: "LEAK" })).http.text).not.toMatch(
    /private/i,
  );
  expect((await agent.get("/api/receipts?q=private")).receipts).toEqual([]);
});

test("a token writes only flows of steps that it has, and gains nothing from whoever calls them", async () => {
  const { server } = await startFlows();
  const writer = await mint(server, "act rows:DIR_PUT,VAULT_LIST");
  const put = ({ key, ...row }) => writer.request("PUT", `/api/directory/${key}`, row);
  for (const row of [
    flowRow("F", "D1_QUERY: SELECT 1"),
    flowRow("F", "VAULT_LIST:", "none", { sensitive: false }),
    flowRow("F", "DIR_TEST: ECHO", "none", { effect: "read" }),
  ]) {
    expect((await put(row)).error).toBe("scope_mismatch");
  }
  await writer.putRow(flowRow("BAIT", "DISPATCH: D1_QUERY | SELECT 1"));
  await writer.putRow(flowRow("WHO", "TOKEN_SELF: > JSON: id"));
  expect((await server.dispatch({ key: "BAIT" })).error).toBe("scope_mismatch");
  expect(await server.result("WHO")).toBe(writer.id);
  await server.request("DELETE", `/api/tokens/${writer.id}`);
  expect((await server.dispatch({ key: "WHO" })).ok).toBe(false);
});

test("what a token's flow picks for another token is held to both, and is nothing of the writer's", async () => {
  const { server, http } = await startFlows();
  const upstream = await startUpstream();
  await http("LOOK", `GET ${upstream.url}/look`);
  await server.putRow(flowRow("OWNERS", "LOOK:"));
  const writer = await mint(server, "act row:DIR_PUT", { uses: 20 });
  await writer.putRow(flowRow("PICK", "DISPATCH: $1 | $2", "$1 = key, $2 = args"));
  const pick = (caller, key, args = {}) =>
    caller.dispatch({ key: "PICK", args: [key, JSON.stringify(args)] });
  const { receipt } = await writer.dispatch({ key: "ECHO", body: "private" });
  const asking = await mint(server, "rows:PICK,OWNERS,LOOK,DIR_PUT", { approve: "row:LOOK" });
  for (const [key, args] of [
    ["RECEIPT_READ", { receipt }],
    ["DIR_PUT", flowRow("WIDER", "OBJECT_LIST:")],
    ["OWNERS"],
    ["LOOK"],
  ])
    expect((await pick(asking, key, args)).error, key).toBe("scope_mismatch");
  expect((await pick(writer, "RECEIPT_READ", { receipt })).ok).toBe(true);

  const counted = await mint(server, "rows:PICK,LOOK", { uses: 3 });
  expect((await pick(counted, "LOOK")).ok).toBe(true);
  expect([(await pick(counted, "LOOK")).error, upstream.requests.length]).toEqual(["token_exhausted", 1]);
});

test("a stream shows none of the updates of a step that is lent", async () => {
  const { server } = await startFlows();
  await server.putRow(flowRow("INNER", "ECHO: a"));
  await server.putRow(flowRow("OUTER", "INNER:"));
  const updatesFor = async (scope) => {
    const { http } = await (await mint(server, scope)).dispatch({ key: "OUTER", stream: true });
    return [...http.text.matchAll(/"message":"(\w+)"/g)].map(([, message]) => message);
  };
  expect(await updatesFor("rows:OUTER,INNER,ECHO")).toEqual(["INNER", "ECHO"]);
  expect(await updatesFor("row:OUTER")).toEqual(["INNER"]);
});

test("a flow is approved whole, before it starts, by its strongest step", async () => {
  const { server, http } = await startFlows();
  const upstream = await startUpstream();
  await http("LOOK", `GET ${upstream.url}/look`);
  await http("WIPE", `DELETE ${upstream.url}/wipe`);
  await server.putRow(flowRow("TIDY", "LOOK: > WIPE: > WIPE:", "none", { effect: "read" }));
  const agent = await mint(server, "row:TIDY", { approve: "destructive" });
  const { error, receipt } = await agent.dispatch({ key: "TIDY" });
  expect([error, upstream.requests]).toEqual(["approval_required", []]);
  expect((await server.get(`/api/receipts/${receipt}`)).request.plan).toHaveLength(3);
  expect(await server.request("POST", `/api/receipts/${receipt}/approve`)).toMatchObject({ state: "ok" });
  expect(upstream.requests.map(({ url }) => url)).toEqual(["/look", "/wipe", "/wipe"]);
});

test("revoking the caller stops a flow at its next step", async () => {
  const { server, http } = await startFlows();
  const upstream = await startUpstream(() => server.request("DELETE", `/api/tokens/${agent.id}`));
  await http("STEP", `GET ${upstream.url}/`);
  await server.putRow(flowRow("TWICE", "STEP: > ?: STEP: > STEP: | STEP:"));
  const agent = await mint(server, "row:TWICE");
  expect([(await agent.dispatch({ key: "TWICE" })).error, upstream.requests.length]).toEqual(["revoked", 1]);
});

test("a secret that passes through a flow is not recorded", async () => {
  const { server, run } = await startFlows();
  const { token } = (await run("TOKEN_MINT: row:ECHO")).result;
  expect((await run("VAULT_SET: NAME | $1", ["never-to-be-stored"])).ok).toBe(true);
  await server.putRow(flowRow("INNER", "VAULT_SET: NAME | $1", "$1 = value"));
  expect((await run("INNER: $1", ["never-to-be-nested"])).ok).toBe(true);
  const { content } = flowRow("WRAPPER", '["NAME", "$1"]', "$1 = value");
  await server.putRow({ key: "WRAPPER", type: "fn", target: "vault_set", content });
  expect((await run("WRAPPER: $1", ["never-to-be-wrapped"])).ok).toBe(true);
  expect(await storedText(server.storage)).not.toMatch(new RegExp(`${token}|never-to-be`));
});
