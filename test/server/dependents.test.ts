import { expect, test } from "vitest";
import { serverAndCli } from "../support/cli.js";
import { httpUpstream, tool } from "../support/mcp-upstream.js";
import { block, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const putFlow = (server, key, step) => server.putRow({ key, type: "flow", content: block({}, `${step}:`) });
const errorOf = async (server, key, args) => (await server.dispatch({ key, args })).error;
const keysOf = async (server, prefix, deleted = false) =>
  (await server.result("OBJECT_LIST", { prefix, deleted })).objects.map(({ path }) => path);

test("a row or a secret is disabled or deleted only with the dependents that were shown", async () => {
  const server = await startServer();
  await server.setSecret("SHOP_KEY", "s3cret-of-the-shop");
  const target = "GET http://127.0.0.1:1/items";
  const { hash } = await server.putRow({
    key: "X_SHOP",
    type: "http",
    target,
    auth: "bearer:SHOP_KEY",
    content: block({}),
  });
  await putFlow(server, "X_INNER", "X_SHOP");
  const shown = async () => ({
    row: await server.result("DIR_DEPENDENTS", { key: "X_SHOP" }),
    secret: await server.result("DIR_DEPENDENTS", { secret: "SHOP_KEY" }),
  });
  const before = await shown();
  await putFlow(server, "X_OUTER", "X_INNER");
  const now = await shown();
  expect([now.row.keys, now.secret.keys]).toEqual([
    ["X_INNER", "X_OUTER"],
    ["X_INNER", "X_OUTER", "X_SHOP"],
  ]);
  const narrow = await mint(server, "rows:DIR_DEPENDENTS,X_OUTER");
  expect(await narrow.result("DIR_DEPENDENTS", { key: "X_SHOP" })).toMatchObject({
    total: 1,
    keys: ["X_OUTER"],
  });

  const row = { key: "X_SHOP", expected_hash: hash };
  const expected_dependents = before.row.hash;
  expect(await errorOf(server, "DIR_PATCH", { ...row, enabled: false, expected_dependents })).toBe("STALE");
  expect(await errorOf(server, "DIR_DELETE", { ...row, with_flows: true, expected_dependents })).toBe(
    "STALE",
  );
  expect(await errorOf(server, "DIR_DELETE", row)).toBe("invalid");
  const name = "SHOP_KEY";
  expect(await errorOf(server, "VAULT_DELETE", { name, expected_dependents: before.secret.hash })).toBe(
    "STALE",
  );
  expect(
    await errorOf(server, "VAULT_DELETE", { name, expected_updated_at: "2020-01-01T00:00:00.000Z" }),
  ).toBe("STALE");
  await server.result("VAULT_DELETE", { name, expected_dependents: now.secret.hash });
  await server.result("DIR_DELETE", { ...row, with_flows: true, expected_dependents: now.row.hash });
  expect(await keysOf(server, "row:X_", true)).toEqual(["row:X_INNER", "row:X_OUTER", "row:X_SHOP"]);
});

test("a token deletes no flow of another's along with its own row", async () => {
  const server = await startServer();
  const author = await mint(server, "act rows:DIR_PUT,DIR_DELETE");
  const { hash } = await author.putRow({ key: "X_MINE", type: "flow", content: block({}, "ECHO: hi") });
  await putFlow(server, "X_OWNERS", "X_MINE");
  const args = { key: "X_MINE", expected_hash: hash, with_flows: true };
  expect(await errorOf(author, "DIR_DELETE", args)).toBe("scope_mismatch");
  expect(await keysOf(server, "row:X_")).toEqual(["row:X_MINE", "row:X_OWNERS"]);
});

test("deleted objects are listed to those who may read their history, and deleted rows to the owner", async () => {
  const server = await startServer();
  const write = (path) => server.result("OBJECT_MUTATE", { path, current_hash: "new", content: "text" });
  await write("db:stays");
  await server.result("OBJECT_DELETE", {
    path: "db:goes",
    current_hash: (await write("db:goes")).current_hash,
  });
  expect([await keysOf(server, "db:"), await keysOf(server, "db:", true)]).toEqual([
    ["db:stays"],
    ["db:goes"],
  ]);
  const [lister, reader] = [await mint(server, "row:OBJECT_LIST"), await mint(server, "pfx:OBJECT_")];
  expect(await errorOf(lister, "OBJECT_LIST", { prefix: "db:", deleted: true })).toBe("scope_mismatch");
  expect(await keysOf(reader, "db:", true)).toEqual(["db:goes"]);
  expect(await errorOf(reader, "OBJECT_LIST", { prefix: "row:", deleted: true })).toBe("scope_mismatch");
});

test("a server is unpinned or removed only as it was shown", async () => {
  const server = await startServer();
  const upstream = await httpUpstream({ tools: [tool("a")] });
  await server.result("DIR_IMPORT_MCP", { name: "up", server: upstream.server, pin: true });
  const [{ hash }] = (await server.result("DIR_UPSTREAMS", {})).upstreams;
  upstream.state.tools = [tool("a"), tool("b")];
  await server.result("DIR_SYNC", { name: "up" });
  expect(await errorOf(server, "DIR_SYNC", { name: "up", pin: false, expected_hash: hash })).toBe("STALE");
  const plan = () => server.result("DIR_UPSTREAM_DELETE", { name: "up", dry_run: true });
  const earlier = await plan();
  await putFlow(server, "UP_FLOW", "UP_A");
  const removal = { name: "up", with_flows: true };
  expect(await errorOf(server, "DIR_UPSTREAM_DELETE", { ...removal, expected_hash: earlier.hash })).toBe(
    "STALE",
  );
  expect(await errorOf(server, "DIR_UPSTREAM_DELETE", { name: "up" })).toBe("invalid");
  const done = await server.result("DIR_UPSTREAM_DELETE", { ...removal, expected_hash: (await plan()).hash });
  expect(done).toMatchObject({ removed: ["UP_A"], flows: ["UP_FLOW"] });
  expect(await keysOf(server, "row:UP_")).toEqual([]);
});

test("the server syncs a description that it can fetch, keeps no header, and the command removes one", async () => {
  const { server, grammar } = await serverAndCli();
  const paths = { "/a": { post: { operationId: "a" } } };
  const api = await startUpstream(() => ({ openapi: "3.1.0", info: { title: "Shop" }, paths }));
  const given = { url: `${api.url}/api.json`, base_url: api.url };
  await server.result("DIR_IMPORT_OPENAPI", { provider: "shop", ...given });
  await server.result("DIR_IMPORT_OPENAPI", { provider: "locked", headers: ["X-Key: s3cret"], ...given });
  expect(api.requests.map(({ headers }) => headers["x-key"])).toEqual([undefined, "s3cret"]);
  paths["/b"] = { post: { operationId: "b" } };
  expect(await errorOf(server, "DIR_ORIGIN_SYNC", { source: "openapi:locked:Shop" })).toBe("invalid");
  expect(await server.result("DIR_ORIGIN_SYNC", { source: "openapi:shop:Shop" })).toMatchObject({
    added: ["SHOP_B"],
  });
  expect((await server.result("DIR_ORIGINS", {})).origins).toMatchObject([
    { provider: "locked", rows: 1, locations: [] },
    { provider: "shop", rows: 2, locations: [given.url], base_url: api.url, synced_at: expect.any(String) },
  ]);
  expect((await grammar(["sync", "--remove", "shop"])).stdout).toContain("Removed shop and 2 rows");
  expect((await server.result("DIR_ORIGINS", {})).origins).toMatchObject([{ provider: "locked" }]);
  expect((await server.result("DIR_IMPORT_OPENAPI", { provider: "shop", ...given })).added).toHaveLength(2);
});

test("a source of several batches goes whole or not at all, and each row keeps its history", async () => {
  const server = await startServer();
  const operations = Array.from({ length: 210 }, (_, at) => [`/${at}`, { post: { operationId: `n${at}` } }]);
  const text = JSON.stringify({
    openapi: "3.1.0",
    info: { title: "Big" },
    paths: Object.fromEntries(operations),
  });
  await server.result("DIR_IMPORT_OPENAPI", { provider: "big", text, base_url: "http://127.0.0.1:1" });
  await putFlow(server, "X_FLOW", "BIG_N99");
  const removal = { provider: "big", with_rows: true };
  expect(await server.dispatch({ key: "DIR_ORIGIN_DELETE", args: removal })).toMatchObject({
    message: "BIG_N99 is a step of X_FLOW.",
  });
  expect(await keysOf(server, "row:BIG_", true)).toEqual([]);
  const path = "row:BIG_N99";
  const { content } = await server.result("OBJECT_READ", { path });
  const { removed } = await server.result("DIR_ORIGIN_DELETE", { ...removal, with_flows: true });
  expect([removed.length, await keysOf(server, "row:BIG_"), await keysOf(server, "row:X_")]).toEqual([
    210,
    [],
    [],
  ]);
  expect((await server.result("OBJECT_HISTORY", { path })).versions).toMatchObject([
    { version: 2, deleted: true, actor: "owner", bytes: 0 },
    { version: 1, deleted: false },
  ]);
  expect(await server.result("OBJECT_READ", { path, version: 1 })).toMatchObject({ content });
  await server.result("OBJECT_MUTATE", { path, current_hash: "new", content });
  expect(await server.result("OBJECT_READ", { path, version: 3 })).toMatchObject({ content });
});
