import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hashJson } from "../../src/kernel/hash.js";
import { DEFINITION_FIELDS } from "../../src/kernel/row.js";
import { DIALECTS } from "../../src/kernel/store/migrate.js";
import { effects } from "../../src/kernel/store/migrations/0016-effects.js";
import { verifiedChain } from "../support/chain.js";
import { serverAndCli } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { convert, describeApi } from "../support/openapi.js";
import { block, startServer } from "../support/server.js";
import { runSql, temporaryFolder } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

const responses = { 200: { description: "Fine." } };
const apiOf = (operations, url = "http://127.0.0.1:1") =>
  describeApi(Object.fromEntries(operations.map(([path, get]) => [path, { get: { responses, ...get } }])), {
    servers: [{ url }],
  });
const choice = (...values) => [{ name: "Action", in: "query", required: true, schema: { enum: values } }];
const rowOf = (server, key) => server.get(`/api/directory/${key}`);
const effectsOf = (server, ...keys) =>
  Promise.all(keys.map(async (key) => (await rowOf(server, key)).effect));
const patch = async (server, key, fields) =>
  server.result("DIR_PATCH", { key, expected_hash: (await rowOf(server, key)).hash, ...fields });

const OPERATIONS = [
  [
    "/#Action=DeleteWidget",
    { operationId: "GET_DeleteWidget", parameters: choice("DeleteWidget") },
    "destructive",
  ],
  ["/#Action=VerifyWidget", { operationId: "GET_VerifyWidget", parameters: choice("VerifyWidget") }, "write"],
  ["/#Action=PolishWidget", { operationId: "GET_PolishWidget", parameters: choice("PolishWidget") }, "write"],
  ["/#Action=ListWidgets", { operationId: "GET_ListWidgets", parameters: choice("ListWidgets") }, "read"],
  [
    "/api.php",
    { operationId: "api", summary: "Get data", parameters: choice("list", "purge") },
    "destructive",
  ],
  ["/scans", { operationId: "StopScansPage" }, "write"],
  ["/contacts/{id}", { operationId: "removeContact" }, "destructive"],
  ["/quote/like/toggle", {}, "write"],
  ["/posts/{id}/pin", {}, "write"],
  ["/ovens/{id}/preheat", { summary: "Preheat oven" }, "write"],
  ["/queue/next", { summary: "Gets the next message and deletes it" }, "destructive"],
  ["/inbox", { summary: "List mail", description: "All of it. This will also mark it as seen." }, "write"],
  ["/mail/verify/{token}", { summary: "Verify an address" }, "write"],
  ["/grant", { summary: "Obtain an access token" }, "write"],
  ["/thing", { summary: "Get a thing", "x-openai-isConsequential": true }, "write"],
  ["/bell", { security: [{ login: ["bells:write"] }] }, "write"],
  ["/ticket", { responses: { 201: { description: "Made." } } }, "write"],
  ["/deploy_keys", { operationId: "listDeployKeys", summary: "List deploy keys" }, "read"],
  ["/routes-for-stop", { operationId: "getRoutesForStop" }, "read"],
  ["/addresses", {}, "read"],
];

test("a read token and a test reach only the imported GETs that read", async () => {
  const [{ server, grammar }, api] = await Promise.all([serverAndCli(), startUpstream()]);
  const text = JSON.stringify(apiOf(OPERATIONS, api.url));
  const { added } = await server.result("DIR_IMPORT_OPENAPI", { provider: "shop", text });
  const found = await effectsOf(server, ...added);
  expect(OPERATIONS.map(([path], index) => [path, found[index]])).toEqual(
    OPERATIONS.map(([path, , effect]) => [path, effect]),
  );

  const { token } = await server.result("TOKEN_MINT", { scope: "read" });
  const reader = clientOf(server.url, { authorization: `Bearer ${token}` });
  for (const key of added.filter((_, index) => found[index] !== "read"))
    expect(await reader.dispatch({ key }), key).toMatchObject({ error: "scope_mismatch" });
  await grammar(["test", "--provider", "shop"]);
  expect(api.requests.map(({ url }) => url).sort()).toEqual([
    "/?Action=ListWidgets",
    "/addresses",
    "/deploy_keys",
    "/routes-for-stop",
  ]);
}, 120_000);

test("a curl command is weighed by its address, its values, its key and its WHAT", async () => {
  const server = await startServer();
  const commands = [
    ["A", "/items/7/delete", undefined, "destructive"],
    ["B", "/?Action=TerminateInstances&Id=1", undefined, "destructive"],
    // A caller could send any other action.
    ["C", "/api?action=list", undefined, "write"],
    ["D", "/relay/0", "Turn the lamp on.", "write"],
    ["SHOP_CANCEL_ORDER", "/o?id=1", undefined, "write"],
    ["F", "/items?q=delete&method=linear", undefined, "read"],
  ];
  for (const [key, path, what, effect] of commands) {
    await server.result("DIR_IMPORT_CURL", { key, what, command: `curl 'http://127.0.0.1:1${path}'` });
    expect(await effectsOf(server, key), path).toEqual([effect]);
  }
});

test("a description's weaker effect is held until the owner accepts it, under a new name too", async () => {
  const { server, grammar } = await serverAndCli();
  const file = join(temporaryFolder(), "shop.json");
  const publish = (a, b, c, name) => {
    const operations = Object.entries({ a, b, c }).map(([path, summary]) => [
      `/${path}`,
      { operationId: path === "c" ? name : path, summary },
    ]);
    writeFileSync(file, JSON.stringify(apiOf(operations)));
  };
  publish("Delete a cart", "Get a cart", "Send a cart", "c");
  await grammar(["import", "openapi", file, "--provider", "shop"]);
  publish("Get a basket", "Update a cart", "Get a trolley", "d");
  const keys = ["SHOP_A", "SHOP_B", "SHOP_D"];
  for (const _ of ["first", "again"]) {
    expect((await grammar(["sync"])).stdout).toMatch(/SHOP_A: Its effect stays destructive.*--accept shop/);
    expect(await effectsOf(server, ...keys)).toEqual(["destructive", "write", "write"]);
  }
  expect((await rowOf(server, "SHOP_A")).content).toContain("Get a basket");

  await grammar(["sync", "--accept", "shop", "--dry-run"]);
  expect((await grammar(["sync", "--accept", "shop", "shop_a"])).stdout).toContain("SHOP_A becomes read.");
  expect(await effectsOf(server, ...keys)).toEqual(["read", "write", "write"]);
  await grammar(["sync", "--accept", "shop"]);
  expect(await effectsOf(server, ...keys)).toEqual(["read", "write", "read"]);
  expect((await grammar(["sync", "--accept", "shop"])).stderr).toContain("No change is held");
}, 120_000);

test("an upgrade raises imported rows and their flows, on the record, and leaves what the owner set", async () => {
  const old = await startServer();
  const names = ["GET_DeleteWidget", "removeContact", "stopScans", "sendMail", "listMail"];
  const description = apiOf(names.map((operationId, index) => [`/v${index}`, { operationId }]));
  const { source, rows } = await convert(description);
  const keys = rows.map(({ key }) => key);
  const [deletes, edited, confirmed, lowered] = keys;
  // As the earlier importers wrote them.
  const written = rows.map((row) => (row.key === lowered ? row : { ...row, effect: "read" }));
  await old.result("DIR_MERGE", { source, rows: written, keys });
  const command = "curl http://127.0.0.1:1/lamp/toggle";
  const { row } = await old.result("DIR_IMPORT_CURL", { key: "LAMP", command, dry_run: true });
  await old.putRow({ ...row, effect: "read" });
  await old.putRow({ key: "BY_HAND", type: "http", target: row.target, content: block({}) });
  await old.putRow({ key: "BOTH", type: "flow", target: "", content: block({}, `${deletes}:`) });
  await patch(old, edited, { timeout_ms: 777 });
  for (const key of [confirmed, lowered]) await patch(old, key, { effect: "read" });
  await old.close();
  for (const statement of effects(DIALECTS.sqlite)) await runSql(old.storage, statement);

  const server = await startServer(old.storage);
  const all = [...keys, "LAMP", "BY_HAND", "BOTH"];
  const expected = ["destructive", "destructive", "read", "read", "read", "write", "read", "destructive"];
  expect(await effectsOf(server, ...all)).toEqual(expected);
  const raised = await rowOf(server, deletes);
  // A row that names no machine has no such field under its hash.
  const hashed = DEFINITION_FIELDS.filter((name) => name !== "machine");
  expect(raised.hash).toBe(hashJson(Object.fromEntries(hashed.map((name) => [name, raised[name]]))));
  const notes = (await verifiedChain(server)).filter(({ action }) => action === "correct_effect");
  expect(notes.map(({ subject }) => subject).sort()).toEqual([deletes, edited, "LAMP"].sort());

  const again = await server.result("DIR_MERGE", { source, rows, keys });
  expect(again).toMatchObject({ changed: [], kept: [{ key: edited }, { key: confirmed }, { key: lowered }] });
  await patch(server, "LAMP", { effect: "read" });
  expect(await runSql(old.storage, "select * from settings where name = 'effects_to_correct'")).toEqual([]);
}, 120_000);
