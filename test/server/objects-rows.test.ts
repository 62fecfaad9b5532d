import { expect, test } from "vitest";
import { block, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { hashOf, objectsOf } from "../support/workspace.js";

const PLAIN = { type: "http", target: "POST https://api.example.com/", content: block({}) };
const WRITER = "act rows:DIR_PUT,DIR_DELETE";

const contentOf = async (client, path) => (await objectsOf(client).read(path)).result.content;
const changed = (content, fields) => JSON.stringify({ ...JSON.parse(content), ...fields });

test("a row is an object whose hash is the row's, merged field by field", async () => {
  const server = await startServer();
  const { read, write, patch, remove, history, list } = objectsOf(server);
  const { hash } = await server.putRow({ ...PLAIN, key: "MINE" });
  const base = await contentOf(server, "row:mine");
  expect(hashOf(base)).toBe(hash);
  const { result, receipt } = await patch("row:MINE", base, '"standard"', '"deep"');
  expect(await server.get("/api/directory/MINE")).toMatchObject({ tier: "deep", hash: result.current_hash });
  expect((await write("row:MINE", base, changed(base, { tier: "core" }))).merged).toBeUndefined();
  const stale = await write("row:MINE", base, changed(base, { enabled: false }));
  expect(JSON.parse(stale.merged)).toMatchObject({ tier: "deep", enabled: false });
  for (const content of ["[", changed(base, { key: "OTHER" }), changed(base, { test_state: "green" })])
    expect(await write("row:MINE", stale.content, content)).toMatchObject({ error: "invalid_row" });
  expect(await list("row:mi")).toEqual(["row:MINE"]);
  await remove("row:MINE", stale.content);
  expect(await server.get("/api/directory/MINE")).toMatchObject({ error: "unknown_key" });
  expect(await history("row:MINE")).toMatchObject([{ deleted: true }, { receipt }, { hash, actor: "owner" }]);
  expect((await read("row:MINE", 1)).result.content).toBe(base);
  expect(await remove("row:ECHO", await contentOf(server, "row:ECHO"))).toMatchObject({
    error: "invalid_row",
  });
});

test("a row's derived schema follows an edit to its ARGS", async () => {
  const server = await startServer();
  await server.putRow({ ...PLAIN, key: "MINE", content: block({ ARGS: "$1 = first - a word" }) });
  await objectsOf(server).patch("row:MINE", await contentOf(server, "row:MINE"), "$1 = first", "$1 = second");
  expect((await server.get("/api/directory/MINE")).input_schema["x-arg-order"]).toEqual(["second"]);
});

test("the OBJECT_ rows give a token no right to rows that it lacks", async () => {
  const server = await startServer();
  await server.putRow({ ...PLAIN, key: "OPEN" });
  await server.putRow({
    ...PLAIN,
    key: "CLOSED",
    sensitive: true,
    content: block({ WHAT: "Private words." }),
  });
  const open = await contentOf(server, "row:OPEN");
  const [agent, writer] = [objectsOf(await mint(server, "act")), objectsOf(await mint(server, WRITER))];
  const create = (fields) => writer.write("row:MINE", null, JSON.stringify({ ...PLAIN, ...fields }));
  expect((await agent.read("row:OPEN")).result.content).toBe(open);
  expect(await agent.list("row:CLO")).toEqual([]);
  for (const answer of [
    await agent.read("row:CLOSED"),
    await agent.read("row:OPEN", 1),
    await agent.write("row:MINE", null, JSON.stringify(PLAIN)),
    await agent.patch("row:OPEN", open, "standard", "deep"),
    await agent.remove("row:OPEN", open),
    await writer.write("row:CLOSED", "stale", "{}"),
    await writer.patch("row:OPEN", open, "standard", "deep"),
    await writer.remove("row:OPEN", open),
    await create({ type: "fn", target: "d1_query" }),
    await create({ auth: "bearer:KEY" }),
    await create({ effect: "read" }),
  ]) {
    expect(answer.error, answer.http.text).toBe("scope_mismatch");
    expect(answer.http.text).not.toContain("Private words");
  }
  expect(await create({})).toMatchObject({ ok: true });
  const { hash } = await server.get("/api/directory/DIR_DELETE");
  await server.request("PATCH", "/api/directory/DIR_DELETE", { expected_hash: hash, enabled: false });
  expect(await writer.remove("row:MINE", await contentOf(server, "row:MINE"))).toMatchObject({
    error: "disabled",
  });
});

test("writing a row spends one use, and waits for an approval that only the owner can give", async () => {
  const server = await startServer();
  const create = (client, key) => objectsOf(client).write(`row:${key}`, null, JSON.stringify(PLAIN));
  const once = await mint(server, WRITER, { uses: 1 });
  expect(await create(once, "FIRST")).toMatchObject({ ok: true });
  expect(await create(once, "SECOND")).toMatchObject({ error: "token_exhausted" });

  const watched = await mint(server, WRITER, { approve: "write" });
  const deputy = await mint(server, "act row:RECEIPT_APPROVE");
  for (const [approver, state, status] of [
    [deputy, "denied", 404],
    [server, "ok", 200],
  ]) {
    const { error, receipt } = await create(watched, "HELD");
    expect(error).toBe("approval_required");
    expect(await approver.request("POST", `/api/receipts/${receipt}/approve`)).toMatchObject({ state });
    expect((await server.get("/api/directory/HELD")).http.status).toBe(status);
  }
});
